#include "support/paths.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace rdmascope::test {

std::filesystem::path testdata(const std::string& relative) {
  const char* root = std::getenv("RDMASCOPE_ROOT");
  return std::filesystem::path{root != nullptr ? root : "."} / "testdata" / relative;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "rdmascope-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error{errno, std::generic_category()};
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace rdmascope::test
