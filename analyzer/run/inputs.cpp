#include "run/inputs.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

bool has_capture_name(const fs::path& file) {
  std::string name = absl::AsciiStrToLower(file.filename().string());
  for (const std::string_view packed : {".gz", ".zst", ".lz4"}) {
    if (name.ends_with(packed)) name.resize(name.size() - packed.size());
  }
  name.erase(name.find_last_not_of("0123456789.") + 1);
  return name.ends_with(".pcap") || name.ends_with(".pcapng") || name.ends_with(".cap") ||
         name.ends_with(".erf");
}

bool has_capture_magic(const fs::path& file) {
  std::string magic(4, '\0');
  std::ifstream{file, std::ios::binary}.read(magic.data(), 4);
  if (magic[0] != '\xa1') std::reverse(magic.begin(), magic.end());
  return magic == "\xa1\xb2\xc3\xd4" || magic == "\xa1\xb2\x3c\x4d" || magic == "\n\r\r\n";
}

void add_files_beneath(const fs::path& top, FileTest wanted, std::vector<Input>& inputs) {
  for (std::vector<fs::path> folders{top}; !folders.empty();) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    std::error_code error;
    for (fs::directory_iterator entry{folder, error}, end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().filename().string().starts_with('.')) continue;
      std::error_code ignored;
      // Links to folders are not followed, since they can form a loop.
      if (entry->is_directory(ignored) && !entry->is_symlink(ignored))
        folders.push_back(entry->path());
      if (entry->is_regular_file(ignored) && wanted(entry->path()))
        inputs.push_back({entry->path()});
    }
    if (error) inputs.push_back({folder, folder.string() + ": " + error.message()});
  }
}

}  // namespace

bool looks_like_capture(const fs::path& file) {
  return has_capture_name(file) || has_capture_magic(file);
}

std::vector<Input> expand_folders(const std::vector<std::string>& names, FileTest wanted,
                                  const std::string& noun) {
  std::vector<Input> inputs;
  for (const std::string& name : names) {
    std::error_code ignored;
    if (name == "-" || !fs::is_directory(name, ignored)) {
      inputs.push_back({name});
      continue;
    }
    const auto before = std::ssize(inputs);
    add_files_beneath(name, wanted, inputs);
    std::sort(inputs.begin() + before, inputs.end(),
              [](const Input& a, const Input& b) { return a.path < b.path; });
    if (std::ssize(inputs) == before)
      inputs.push_back({name, fmt::format("{}: this folder holds no {}", name, noun)});
  }
  return inputs;
}

std::vector<std::string> paths_of(const std::vector<Input>& inputs) {
  std::vector<std::string> paths;
  paths.reserve(inputs.size());
  for (const Input& input : inputs) paths.push_back(input.path);
  return paths;
}

}  // namespace rdmascope
