#include "formats/aten/trees.h"

#include "base/error.h"
#include "formats/json.h"

namespace twite::aten {
namespace {

constexpr int kMaxNesting = 64;
constexpr uint64_t kMostPathBytes = 1 << 26;  // One long key begins the paths of many leaves.

[[noreturn]] void fail_on_tree() {
  fail(Code::kInvalidModel, "its record of how the inputs and outputs nest is damaged");
}

std::vector<std::string> keys_in(const Json& node, const Json* tuples) {
  const Json* context = node.find("context");
  if (context == nullptr) return {};
  Json names = *context;
  if (node["type"].text() == "collections.namedtuple") {
    const Json* tuple = tuples != nullptr ? tuples->find(context->text()) : nullptr;
    if (tuple != nullptr) names = (*tuple)["field_names"];
  } else if (context->is(Json::Kind::kText) && context->text().starts_with('[')) {
    names = Json::parse(context->text());
  } else if (context->is(Json::Kind::kObject) && context->find("dict_context") != nullptr) {
    names = (*context)["dict_context"];
  }
  if (!names.is(Json::Kind::kList) || names.items().empty()) return {};
  // A dataclass lists its fields, and then those that are None.
  const Json& list = names.items()[0].is(Json::Kind::kList) ? names.items()[0] : names;
  std::vector<std::string> keys;
  for (const Json& key : list.items()) {
    if (key.is(Json::Kind::kText)) keys.push_back(key.text());
    if (key.is(Json::Kind::kNumber)) keys.push_back(str(key.integer()));
  }
  return keys;
}

Tree tree_in(const Json& node, const Json* tuples) {
  if (node.find("type") == nullptr) return {};
  Tree tree{false, {}, keys_in(node, tuples)};
  for (const Json& child : node["children_spec"].items()) {
    tree.children.push_back(tree_in(child, tuples));
  }
  if (tree.keys.size() != tree.children.size()) tree.keys.clear();
  return tree;
}

// Takes what comes before `end` from the text, and that letter too.
std::string_view take_until(std::string_view& text, char end) {
  const size_t place = text.find(end);
  if (place == std::string_view::npos) fail_on_tree();
  const std::string_view taken = text.substr(0, place);
  text.remove_prefix(place + 1);
  return taken;
}

bool take_letter(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

// A node is a letter for its kind, counts that follow from the rest, and its children in brackets.
Tree take_shorthand(std::string_view& text, int depth) {
  if (take_letter(text, '$')) return {};
  if (depth > kMaxNesting) fail_on_tree();
  if (take_letter(text, 'C')) take_until(text, ')');  // The name of a class.
  const bool has_keys = take_until(text, '(').starts_with('D');
  Tree tree{false};
  while (!take_letter(text, ')')) {
    if (!tree.children.empty() && !take_letter(text, ',')) fail_on_tree();
    if (has_keys) {
      const bool quoted = take_letter(text, '\'');
      tree.keys.emplace_back(take_until(text, quoted ? '\'' : ':'));
      if (quoted && !take_letter(text, ':')) fail_on_tree();
    }
    tree.children.push_back(take_shorthand(text, depth + 1));
  }
  return tree;
}

void add_paths(const Tree& tree, const std::string& path, std::vector<std::string>& paths) {
  if (uint64_t{path.size()} * paths.size() > kMostPathBytes) fail_on_tree();
  if (tree.is_leaf) return paths.push_back(path);
  for (size_t i = 0; i < tree.children.size(); ++i) {
    const std::string key = tree.keys.empty() ? str(i) : tree.keys[i];
    add_paths(tree.children[i], str(path, path.empty() ? "" : ".", key), paths);
  }
}

}  // namespace

Tree read_tree(std::string_view text, const Json* tuples) {
  if (!text.starts_with('[')) return take_shorthand(text, 0);
  const Json versioned = Json::parse(text);
  if (versioned.items().size() != 2) fail_on_tree();
  return tree_in(versioned.items()[1], tuples);
}

std::vector<std::string> input_paths(const Tree& tree, std::span<const std::string> names) {
  if (tree.children.size() != 2) fail_on_tree();
  std::vector<std::string> paths;
  size_t place = 0;
  for (const Tree& argument : tree.children[0].children) {
    add_paths(argument, place < names.size() ? names[place] : str("arg", place), paths);
    ++place;
  }
  add_paths(tree.children[1], "", paths);
  return paths;
}

std::vector<std::string> output_paths(const Tree& tree) {
  std::vector<std::string> paths;
  add_paths(tree, tree.keys.empty() ? "output" : "", paths);
  return paths;
}

}  // namespace twite::aten
