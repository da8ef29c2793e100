// PyTorch's pytrees: how a call's flat tensors were nested in Python. They give the dotted paths.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace twite {
class Json;
}

namespace twite::aten {

struct Tree {
  bool is_leaf = true;
  std::vector<Tree> children;
  std::vector<std::string> keys;  // Empty for children that go by position.
};

// From PyTorch's JSON, or from ExecuTorch's shorthand, as in `T2#1#1($,D1#1('len':$))`. `tuples`
// has the fields of the named tuples, if the file keeps them. Damage fails with kInvalidModel.
Tree read_tree(std::string_view text, const Json* tuples = nullptr);

// The tree is a pair of the positional and the keyword arguments. A positional one beyond `names`
// is called by its place: "arg0".
std::vector<std::string> input_paths(const Tree& tree, std::span<const std::string> names = {});

// Those of a dict begin with its keys, and all others with "output".
std::vector<std::string> output_paths(const Tree& tree);

}  // namespace twite::aten
