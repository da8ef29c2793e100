#include "formats/lowering/einsum.h"

#include <algorithm>

#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::lowering {
namespace {

// A letter for each axis. The axes of an ellipsis get the codes below the letters, counted from
// the last one, so that they broadcast.
using Labels = std::string;

struct Term {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

template <class Predicate>
Labels those(Labels labels, Predicate keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int i = count; i > 0; --i) labels.push_back(static_cast<char>(i));
  return labels;
}

Labels parse_labels(std::string_view text, int ellipsis_rank) {
  const size_t dots = text.find("...");
  Labels labels(text);
  if (dots != Labels::npos) labels.erase(dots, 3);
  expect(std::all_of(labels.begin(), labels.end(), is_letter), "its equation has the term ",
         quote(text), ", which is not letters and at most one ellipsis");
  return dots == Labels::npos ? labels : labels.insert(dots, ellipsis_labels(ellipsis_rank));
}

// Drops the second of two axes of one label, by reading the diagonal.
Term without_repeats(Term term) {
  for (size_t second = term.labels.size(); second-- > 0;) {
    const size_t first = term.labels.find(term.labels[second]);
    if (first == second) continue;
    const auto axis = static_cast<int64_t>(first);
    const Value x = make::move_axis(term.value, static_cast<int64_t>(second), axis + 1);
    Builder& builder = x.builder();
    const Size size = x.size(axis);
    builder.require_equal(size, x.size(axis + 1), "the axes of a diagonal differ in size");
    Shape merged = x.shape();
    merged[first] = size * size;
    merged.erase(merged.begin() + static_cast<ptrdiff_t>(first) + 1);
    const Value places = make::iota(builder, size) * make::size(builder, size + 1);
    term.value = make::gather(make::reshape(x, merged), places, axis);
    term.labels.erase(second, 1);
  }
  return term;
}

// Sums over the axes that are not `wanted`, and puts the others in that order.
Value arranged(const Term& term, const Labels& wanted) {
  Dims summed;
  for (size_t i = 0; i < term.labels.size(); ++i) {
    if (!has(wanted, term.labels[i])) summed.push_back(static_cast<int64_t>(i));
  }
  const Labels left = those(term.labels, [&](char label) { return has(wanted, label); });
  Dims order;
  for (char label : wanted) order.push_back(static_cast<int64_t>(left.find(label)));
  return make::transpose(make::squeeze(make::reduce(term.value, Reduction::kSum, summed), summed),
                         order);
}

Shape sizes_of(const Term& term, const Labels& labels) {
  Shape sizes;
  for (char label : labels) {
    sizes.push_back(term.value.size(static_cast<int64_t>(term.labels.find(label))));
  }
  return sizes;
}

Shape operator+(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// The term as [batch..., rows, columns], with each group of axes broadcast to its sizes.
Value as_matrices(const Term& term, const Labels& batch, const Labels& rest, const Shape& rows,
                  const Shape& columns) {
  const Shape outer = sizes_of(term, batch);
  const Value x = make::broadcast(arranged(term, batch + rest), outer + rows + columns);
  return make::reshape(x, outer + Shape{product(rows), product(columns)});
}

// `needed` are the labels that later operands or the result have.
Term multiply(const Term& a, const Term& b, const Labels& needed) {
  const Labels batch = those(a.labels, [&](char c) { return has(b.labels, c) && has(needed, c); });
  const Labels inner = those(a.labels, [&](char c) { return has(b.labels, c) && !has(needed, c); });
  const Labels left = those(a.labels, [&](char c) { return !has(b.labels, c) && has(needed, c); });
  const Labels right = those(b.labels, [&](char c) { return !has(a.labels, c) && has(needed, c); });
  const Shape rows = sizes_of(a, left);
  const Shape columns = sizes_of(b, right);
  const Shape depth =
      make::broadcast_shapes(a.value.builder(), sizes_of(a, inner), sizes_of(b, inner));
  const Value result = make::matmul(as_matrices(a, batch, left + inner, rows, depth),
                                    as_matrices(b, batch, inner + right, depth, columns));
  Shape outer = result.shape();
  outer.resize(batch.size());
  return {make::reshape(result, outer + rows + columns), batch + left + right};
}

std::vector<Term> parse_terms(std::string_view text, const std::vector<Value>& operands) {
  expect(std::count(text.begin(), text.end(), ',') + 1 == std::ssize(operands),
         "its equation does not have a term for each of its ", operands.size(), " inputs");
  std::vector<Term> terms;
  for (Value operand : operands) {
    const std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    const auto unnamed = std::max<int64_t>(operand.rank() - std::ssize(parse_labels(part, 0)), 0);
    terms.push_back({operand, parse_labels(part, static_cast<int>(unnamed))});
    expect(std::ssize(terms.back().labels) == operand.rank(), "the term ", quote(part),
           " does not fit ", operand.type());
  }
  return terms;
}

// Without an arrow: the ellipsis, and then the letters that come once, in alphabetical order.
Labels result_labels(std::optional<std::string_view> text, const Labels& all) {
  int ellipsis_rank = 0;
  for (char label : all) {
    if (!is_letter(label)) ellipsis_rank = std::max<int>(ellipsis_rank, label);
  }
  const auto once = [](const Labels& labels, char c) { return labels.find(c) == labels.rfind(c); };
  if (!text) {
    Labels letters = those(all, [&](char c) { return is_letter(c) && once(all, c); });
    std::sort(letters.begin(), letters.end());
    return ellipsis_labels(ellipsis_rank) + letters;
  }
  Labels labels = parse_labels(*text, ellipsis_rank);
  for (char label : labels) {
    expect(has(all, label) && once(labels, label), "the result ", quote(*text),
           " has a letter twice, or one that no input has");
  }
  return labels;
}

}  // namespace

Value einstein_sum(std::string_view equation, const std::vector<Value>& operands) {
  constexpr size_t kMaxOperands = 64;  // As in NumPy. The work here grows with the square.
  if (operands.size() > kMaxOperands) {
    fail(Code::kLimitExceeded, "it has more than ", kMaxOperands, " inputs");
  }
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::string_view text = compact;
  const size_t arrow = text.find("->");
  const std::vector<Term> terms = parse_terms(text.substr(0, arrow), operands);
  const auto labels_from = [&](size_t first) {
    Labels labels;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i].labels;
    return labels;
  };
  const Labels result = result_labels(
      arrow == Labels::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), labels_from(0));
  Term total = without_repeats(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    total = multiply(total, without_repeats(terms[i]), result + labels_from(i + 1));
  }
  return arranged(total, result);
}

}  // namespace twite::lowering
