// The activations that are worth computing where a product stores its results. activation.h says
// which those are.
//
// Vulkan lets exp and tanh be far less accurate than the CPU's, and lets min, max and isnan ignore
// NaN. So this uses the cpu backend's polynomials, and tells a NaN by its bits.

// The values of UnaryFn.
const uint kIdentity = 0, kAbs = 1, kNeg = 2, kSign = 3, kFloor = 4, kCeil = 5, kRound = 6,
           kSqrt = 7, kReciprocal = 8, kExp = 9, kExpm1 = 10, kLog = 11, kLog1p = 12, kSin = 13,
           kCos = 14, kTan = 15, kAsin = 16, kAcos = 17, kAtan = 18, kSinh = 19, kCosh = 20,
           kTanh = 21, kAsinh = 22, kAcosh = 23, kAtanh = 24, kErf = 25, kSigmoid = 26,
           kSoftplus = 27, kClamp = 28, kLeakyRelu = 29, kElu = 30, kHardSigmoid = 31,
           kHardSwish = 32, kSilu = 33, kGelu = 34, kGeluTanh = 35, kInside = 36, kNot = 37,
           kIsNan = 38, kIsInf = 39;

bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToUint(x) << 1, uvec4(0xFF000000u)); }

// Not by bitfieldInsert, which lavapipe with LLVM 15 miscompiles where all invocations agree.
vec4 with_sign(vec4 magnitude, vec4 x) {
  const uvec4 bits = floatBitsToUint(magnitude);
  const bvec4 negative = lessThan(floatBitsToInt(x), ivec4(0));
  return uintBitsToFloat(mix(bits & 0x7FFFFFFFu, bits | 0x80000000u, negative));
}

// exp(x) - less, for x up to 88. An exponential that would be subnormal is 0.
vec4 exp_less(vec4 x, float less) {
  const vec4 bounded = max(x, -88.0);
  const vec4 n = roundEven(bounded * 1.44269504);
  // ln 2 in two parts, of which the first times n is exact.
  precise vec4 r = bounded - n * 0.693359375 + n * 2.12194440e-4;
  const vec4 tail =
      (((r * 0.00139475882 + 0.00836724221) * r + 0.0416662667) * r + 0.166665381) * r + 0.5;
  const vec4 scale = intBitsToFloat((ivec4(n) + 127) << 23);
  precise vec4 result = (tail * r * r + r) * scale + (scale - less);
  return result;
}

// `fn` should be a specialization constant, so that only its own code is left.
vec4 activate(uint fn, vec4 x, float alpha, float beta) {
  const bvec4 negative = lessThan(x, vec4(0));
  vec4 y = x;
  switch (fn) {
    case kIdentity:
      return x;
    case kClamp:
      y = min(max(x, alpha), beta);
      break;
    case kLeakyRelu:
      y = mix(x, x * alpha, negative);
      break;
    case kHardSigmoid:
    case kHardSwish:
      y = clamp(x * alpha + beta, 0.0, 1.0);
      if (fn == kHardSwish) y *= x;
      break;
    default: {
      // The rest come from one exponential of a number that is not positive.
      vec4 t = abs(x);
      float less = 0;
      switch (fn) {
        case kTanh:
          t *= 2;
        case kElu:
          less = 1;
          break;
        case kGeluTanh:
          t *= t * t * 0.0713548163 + 1.59576912;
          break;
        case kErf:
          less = 1;
        case kGelu: {
          // -log(erfc(z)). From 4.2 on, erfc is below float32's precision.
          const vec4 z = t * (fn == kGelu ? 0.707106781 : 1.0);
          t = ((z * -4.55921514e-06 + 7.28789686e-05) * z + -0.000466045137) * z + 0.00135685895;
          t = (((t * z + 0.000144964685) * z + -0.0193086781) * z + 0.102814851) * z + 0.636616202;
          t = mix(vec4(88), (t * z + 1.12837921) * z, lessThan(z, vec4(4.2)));
        }
      }
      const vec4 e = exp_less(-t, less);
      switch (fn) {
        case kElu:
          y = mix(x, e * alpha, negative);
          break;
        case kTanh:
          y = with_sign(e / (e + 2), x);
          break;
        case kErf:
          y = with_sign(e, x);
          break;
        case kGelu:
          y = x * mix(1 - e * 0.5, e * 0.5, negative);
          break;
        default:
          y = mix(vec4(1), e, negative) / (e + 1);
          if (fn != kSigmoid) y *= x;
      }
    }
  }
  return mix(y, x, is_nan(x));
}
