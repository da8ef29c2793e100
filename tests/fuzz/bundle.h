// Several files as one input. Each is "\n#member NAME\n" and its content, so that a mutation can
// change one's length or bytes with no offset or checksum to mend.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twite::fuzz {

struct Member {
  std::string name;
  std::string content;
};

// Empty unless the input is a bundle.
std::vector<Member> split_bundle(std::string_view input);
std::string join_bundle(const std::vector<Member>& members);

// A bundle as a zip archive, and any other input as it is.
std::string as_file(std::string_view input);

}  // namespace twite::fuzz
