#include "rules/policy/policy.h"

#include "base/error.h"

namespace rdmascope {

Policy load_policy(const std::string& path) { throw InputError{path + ": cannot be read yet"}; }
std::uint64_t parse_link_speed(const std::string& text) {
  throw InputError{text + ": cannot be read yet"};
}

}  // namespace rdmascope
