#include "run/inputs.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "capture/sniff.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

bool has_capture_name(const fs::path& file) {
  std::string name = absl::AsciiStrToLower(file.filename().string());
  for (const std::string_view packed :
       {".gz", ".zst", ".lz4", ".xz", ".bz2", ".lz", ".lzo", ".z", ".zip", ".7z", ".tgz", ".tar"}) {
    if (name.ends_with(packed)) name.resize(name.size() - packed.size());
  }
  name.erase(name.find_last_not_of("0123456789.") + 1);
  return name.ends_with(".pcap") || name.ends_with(".pcapng") || name.ends_with(".cap") ||
         name.ends_with(".erf") || name.ends_with(".snoop");
}

Content content_of(const fs::path& file) {
  if (has_capture_name(file)) return Content::capture;
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) ? sniff_content(file) : Content::other;
}

void add_files_beneath(const fs::path& top, const FileTest& wanted, std::vector<Input>& inputs) {
  for (std::vector<fs::path> folders{top}; !folders.empty();) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    std::error_code error;
    for (fs::directory_iterator entry{folder, error}, end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().filename().string().starts_with('.')) continue;
      std::error_code ignored;
      // Links to folders are not followed, since they can form a loop.
      if (entry->is_directory(ignored)) {
        if (!entry->is_symlink(ignored)) folders.push_back(entry->path());
      } else if (wanted(entry->path())) {
        inputs.push_back({entry->path()});
        // Opening a pipe would wait for a writer that may never come.
        if (entry->is_other(ignored)) {
          inputs.back().error =
              inputs.back().path + ": this is a pipe or a device; name it by itself to read it";
        }
      }
    }
    if (error) inputs.push_back({folder, folder.string() + ": " + error.message()});
  }
}

}  // namespace

bool looks_like_capture(const fs::path& file) { return content_of(file) == Content::capture; }

bool may_hold_capture(const fs::path& file) { return content_of(file) != Content::other; }

FoundCaptures find_captures(const std::vector<std::string>& names) {
  FoundCaptures found;
  const auto is_capture = [&](const fs::path& file) {
    const Content content = content_of(file);
    if (content == Content::unseen) found.passed_over.push_back(file);
    return content == Content::capture;
  };
  found.inputs = expand_folders(names, is_capture, "capture file");
  std::sort(found.passed_over.begin(), found.passed_over.end());
  return found;
}

std::vector<Input> expand_folders(const std::vector<std::string>& names, const FileTest& wanted,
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
