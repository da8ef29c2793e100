// Every function of floats in graph/functions.h, within a few units in the last place, and with
// IEEE's answers for NaN and infinities. Of the built-ins it trusts only arithmetic, the square
// root and rounding: Vulkan bounds the error of the others loosely, and on narrow ranges.

#include "operators/activation.glsl"

// The values of BinaryFn.
const uint kAdd = 0, kSub = 1, kMul = 2, kDiv = 3, kMod = 4, kRem = 5, kPow = 6, kMin = 7,
           kMax = 8, kPrelu = 9, kGate = 10, kAtan2 = 11, kEqual = 12, kLess = 13, kLessEqual = 14;

const float kInfinity = 1.0 / 0.0;
const float kNan = 0.0 / 0.0;
const float kPi = 3.14159265;
const float kLn2 = 0.693147181;

bvec4 is_infinite(vec4 x) { return equal(floatBitsToUint(x) << 1, uvec4(0xFF000000u)); }
bvec4 has_sign(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }

// x * 2^n, for n from -252 to 254.
vec4 scaled(vec4 x, ivec4 n) {
  precise vec4 result =
      x * intBitsToFloat(((n >> 1) + 127) << 23) * intBitsToFloat((n - (n >> 1) + 127) << 23);
  return result;
}

// log(1 + x) = 2 atanh(t / 2) by its series, for x from -1/2 to 1.
vec4 log1p_near_zero(vec4 x) {
  const vec4 t = x / (x * 0.5 + 1);
  const vec4 s = t * t;
  const vec4 high = ((s * (1.0 / 53248) + 1.0 / 11264) * s + 1.0 / 2304) * s + 1.0 / 448;
  return t * (((high * s + 1.0 / 80) * s + 1.0 / 12) * s + 1);
}

// A positive x is 2^n (1 + rest), where 1 + rest is from sqrt(1/2) to sqrt(2).
ivec4 exponent_of(vec4 x) { return (floatBitsToInt(x) - 0x3F3504F3) >> 23; }
vec4 rest_of(vec4 x, ivec4 n) { return intBitsToFloat(floatBitsToInt(x) - (n << 23)) - 1; }

// log(x + 1) with `plus_one`, and otherwise log(x).
vec4 logarithm(vec4 x, bool plus_one) {
  const vec4 sum = plus_one ? x + 1 : x;
  const bvec4 small = lessThan(abs(x), vec4(plus_one ? 0.5 : 0.0));
  const ivec4 n = mix(exponent_of(sum), ivec4(0), small);
  vec4 y = vec4(n) * kLn2 + log1p_near_zero(mix(rest_of(sum, n), x, small));
  y = mix(y, sum, is_infinite(sum));
  y = mix(y, vec4(kNan), lessThan(sum, vec4(0)));
  return mix(y, vec4(-kInfinity), equal(sum, vec4(0)));
}

// x is a whole number of quarter turns, of which this gives the last two bits, and `rest`. Payne
// and Hanek's way holds for every float: only 96 bits of 2 / pi matter for any one exponent.
uint quarter_turns(float x, out float rest) {
  const uint kTwoOverPi[8] = {0u,          0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
                              0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};
  rest = x;
  if (!(x > 0.785)) return 0;
  const uint first = (floatBitsToUint(x) >> 23) - 120;
  const uvec4 words = uvec4(kTwoOverPi[first >> 5], kTwoOverPi[(first >> 5) + 1],
                            kTwoOverPi[(first >> 5) + 2], kTwoOverPi[(first >> 5) + 3]);
  const uvec3 window = words.xyz << (first & 31) | words.yzw >> 1 >> (~first & 31);
  uvec3 high, low;
  umulExtended(window, uvec3(floatBitsToUint(x) & 0x7FFFFF | 0x800000), high, low);
  const uint middle = low.y + high.z;
  const uint top = low.x + high.y + uint(middle < low.y) + (middle >> 31);
  rest = (float(int(top << 2) >> 2) + float(int(middle)) * 2.32830644e-10) * 1.46291808e-9;
  return (top + 0x20000000) >> 30;
}

float circular(uint fn, float x) {
  float r;
  const uint turns = quarter_turns(abs(x), r) + uint(fn == kCos);
  const float s = r * r;
  const float sine = (((s * 2.75573192e-6 - 1.98412698e-4) * s + 8.33333333e-3) * s - 1.0 / 6) * s * r + r;
  const float cosine =
      ((((s * -2.75573192e-7 + 2.48015873e-5) * s - 1.0 / 720) * s + 1.0 / 24) * s - 0.5) * s + 1;
  const bool odd = (turns & 1) != 0;
  float y = odd ? cosine : sine;
  if (fn == kTan) {
    y /= odd ? -sine : cosine;
  } else if ((turns & 2) != 0) {
    y = -y;
  }
  return x < 0 && fn != kCos ? -y : y;
}

vec4 angle(vec4 y, vec4 x) {
  const vec4 low = min(abs(x), abs(y));
  const vec4 high = max(abs(x), abs(y));
  // Two zeros give 0, and two infinities 1.
  vec4 t = mix(low / high, sign(low), equal(low, high));
  const bvec4 far = greaterThan(t, vec4(0.414213562));
  t = mix(t, (t - 1) / (t + 1), far);
  const vec4 s = t * t;
  vec4 sum = vec4(0);
  [[unroll]] for (float k = 17; k > 0; k -= 2) sum = 1 / k - s * sum;
  vec4 a = t * sum + vec4(far) * (kPi / 4);
  a = mix(a, kPi / 2 - a, greaterThan(abs(y), abs(x)));
  return with_sign(mix(a, kPi - a, has_sign(x)), y);
}

// C's fmod, or with `floored` Python's remainder. It is long division, in which each step is exact.
float remainder(float a, float b, bool floored) {
  float rest = abs(a);
  const uint divisor = floatBitsToUint(abs(b));
  if (floatBitsToUint(rest) >= 0x7F800000 || divisor < 0x800000) return kNan;
  while (floatBitsToUint(rest) >= divisor) {
    rest -= uintBitsToFloat(divisor + ((floatBitsToUint(rest) - divisor) & 0x7F800000));
  }
  if (!floored) return a < 0 ? -rest : rest;
  if (rest != 0 && a < 0 != b < 0) rest = abs(b) - rest;
  return b < 0 ? -rest : rest;
}

vec4 power(vec4 a, vec4 b) {
  // |a|^b = 2^(b n) exp(b log(1 + rest)). The leading 12 bits of b times n are exact.
  const vec4 base = abs(a);
  const ivec4 n = exponent_of(base);
  const vec4 bounded = clamp(b, -1e10, 1e10);
  const vec4 leading = intBitsToFloat(floatBitsToInt(bounded) & -4096);
  precise vec4 exact = leading * vec4(n);
  precise vec4 rest =
      (bounded - leading) * vec4(n) + bounded * (log1p_near_zero(rest_of(base, n)) * 1.44269504);
  const vec4 whole = roundEven(exact + rest);
  precise vec4 fraction = exact - whole + rest;
  vec4 y = scaled(exp_less(clamp(fraction, -1.0, 1.0) * kLn2, 0), ivec4(clamp(whole, -200.0, 200.0)));
  const bvec4 extreme = is_infinite(mix(base, vec4(kInfinity), equal(base, vec4(0))));
  const bvec4 grows = equal(greaterThan(base, vec4(1)), greaterThan(b, vec4(0)));
  y = mix(y, mix(vec4(0), vec4(kInfinity), grows), extreme);

  // Small whole powers are products, so that 3^2 is 9.
  vec4 product = vec4(1);
  vec4 square = base;
  const ivec4 count = ivec4(min(abs(b), 16.0)) & 15;
  [[unroll]] for (int bit = 1; bit < 16; bit *= 2) {
    product = mix(product * square, product, equal(count & bit, ivec4(0)));
    square *= square;
  }
  y = mix(y, mix(product, 1 / product, has_sign(b)), equal(vec4(count), abs(b)));

  const vec4 parity = fract(bounded * 0.5);
  y = mix(y, with_sign(y, a), equal(parity, vec4(0.5)));
  const bvec4 any_power = equal(mix(min(a, 0.0), vec4(0), extreme), vec4(0));
  return mix(mix(vec4(kNan), y, equal(floor(b), b)), y, any_power);
}

// The lengthy functions. Each is left out unless its bit is in `families`.
const uint kExponentials = 1, kLogarithms = 2, kCircular = 4, kAngles = 8, kRemainders = 16,
           kPowers = 32;

vec4 unary(uint fn, vec4 x, float alpha, float beta, uint families) {
  const vec4 size = abs(x);
  vec4 y = x;
  switch (fn) {
    case kAbs:
      return size;
    case kNeg:
      return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u);
    case kSign:
      y = sign(x);
      break;
    case kFloor:
      return floor(x);
    case kCeil:
      return ceil(x);
    case kRound:
      return roundEven(x);
    case kSqrt:
      y = mix(sqrt(x), vec4(kNan), lessThan(x, vec4(0)));
      break;
    case kReciprocal:
      return 1 / x;
    case kExp:
    case kExpm1:
    case kSinh:
    case kCosh: {
      if ((families & kExponentials) == 0) break;
      // Two halves reach infinity, and the largest floats, which one exponential does not.
      const vec4 root = exp_less(min((fn > kExpm1 ? size : x) * 0.5, 88.0), 0);
      if (fn == kExp) {
        y = root * root;
        break;
      }
      const vec4 less = exp_less(size * (fn == kExpm1 ? -1.0 : -2.0), 1);
      precise vec4 large = root * (fn == kExpm1 ? 1.0 : 0.5) * root;
      if (fn == kExpm1) large = max(large, 1.0);
      y = fn == kCosh ? (less + 2) * large : with_sign(less * large, x);
      break;
    }
    case kLog:
    case kLog1p:
    case kAsinh:
    case kAcosh:
    case kAtanh:
    case kSoftplus: {
      if ((families & kLogarithms) == 0) break;
      // From here on, the inverse hyperbolic functions are log(2 x), and a square could overflow.
      const bvec4 large = greaterThan(size, vec4(1e9));
      vec4 t = x;
      vec4 more = vec4(0);
      switch (fn) {
        case kAsinh:
          t = mix(size + size * size / (sqrt(size * size + 1) + 1), size, large);
          more = vec4(large) * kLn2;
          break;
        case kAcosh:
          t = mix(mix(x - 1 + sqrt((x - 1) * (x + 1)), x, large), vec4(-2), lessThan(x, vec4(1)));
          more = vec4(large) * kLn2;
          break;
        case kAtanh:
          t = mix(2 * size / (1 - size), vec4(-2), greaterThan(size, vec4(1)));
          break;
        case kSoftplus:
          t = exp_less(-size, 0);
          more = max(x, 0.0);
      }
      y = logarithm(t, fn != kLog) + more;
      if (fn == kAtanh) y *= 0.5;
      if (fn == kAtanh || fn == kAsinh) y = with_sign(y, x);
      break;
    }
    case kSin:
    case kCos:
    case kTan:
      if ((families & kCircular) == 0) break;
      for (int lane = 0; lane < 4; ++lane) y[lane] = circular(fn, x[lane]);
      y = mix(y, vec4(kNan), is_infinite(x));
      break;
    case kAsin:
    case kAcos:
    case kAtan: {
      if ((families & kAngles) == 0) break;
      const vec4 other = fn == kAtan ? vec4(1) : sqrt((1 - x) * (1 + x));
      y = angle(fn == kAcos ? other : x, fn == kAcos ? x : other);
      if (fn != kAtan) y = mix(y, vec4(kNan), greaterThan(size, vec4(1)));
      break;
    }
    case kInside:
      return mix(vec4(lessThan(vec4(alpha), x)) * vec4(lessThan(x, vec4(beta))), vec4(0), is_nan(x));
    case kIsNan:
      return vec4(is_nan(x));
    case kIsInf:
      return vec4(is_infinite(x));
    default:
      return activate(fn, x, alpha, beta);
  }
  return mix(y, x, is_nan(x));
}

// A comparison gives 0 or 1.
vec4 binary(uint fn, vec4 a, vec4 b, uint families) {
  vec4 y = a;
  switch (fn) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kPrelu:
      return mix(mix(a, a * b, lessThan(a, vec4(0))), a, is_nan(a));
    case kGate:
      return mix(a, vec4(0), equal(floatBitsToUint(b) << 1, uvec4(0)));
    case kMod:
    case kRem:
      if ((families & kRemainders) == 0) break;
      for (int lane = 0; lane < 4; ++lane) y[lane] = remainder(a[lane], b[lane], fn == kMod);
      break;
    case kPow:
      if ((families & kPowers) == 0) break;
      y = power(a, b);
      break;
    case kMin:
      y = min(a, b);
      break;
    case kMax:
      y = max(a, b);
      break;
    case kAtan2:
      if ((families & kAngles) == 0) break;
      y = angle(a, b);
      break;
    case kEqual:
      y = vec4(equal(a, b));
      break;
    case kLess:
      y = vec4(lessThan(a, b));
      break;
    default:
      y = vec4(lessThanEqual(a, b));
  }
  const vec4 unordered = vec4(fn >= kEqual ? 0.0 : kNan);
  y = mix(mix(y, unordered, is_nan(a)), unordered, is_nan(b));
  if (fn != kPow) return y;
  // These two hold even of a NaN.
  y = mix(y, vec4(1), equal(floatBitsToUint(b) << 1, uvec4(0)));
  return mix(y, vec4(1), equal(floatBitsToUint(a), uvec4(0x3F800000)));
}
