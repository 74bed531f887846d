#pragma once

#include <filesystem>
#include <string>

namespace rdmascope::test {

/// A path under the project's testdata/. The project is $RDMASCOPE_ROOT, or the working folder.
std::filesystem::path testdata(const std::string& relative);

/// A folder that is removed, with its contents, when the test ends.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace rdmascope::test
