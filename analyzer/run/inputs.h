// From the names on a command line to the files to read.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace rdmascope {

struct Input {
  std::string path;
  /// Why a folder gave no file, or why this file in it cannot be read.
  std::string error;
};

using FileTest = std::function<bool(const std::filesystem::path&)>;

/// By its name (job.pcap, job.pcap3.gz) or else by its first bytes.
bool looks_like_capture(const std::filesystem::path& file);
/// The same, or an archive that we cannot see into.
bool may_hold_capture(const std::filesystem::path& file);

struct FoundCaptures {
  std::vector<Input> inputs;
  /// Files in the folders that may hold a capture, and that we cannot see into.
  std::vector<std::string> passed_over;
};

/// Replaces each folder by the captures beneath it.
FoundCaptures find_captures(const std::vector<std::string>& names);

/// Replaces each folder by the files beneath it that pass `wanted`, sorted, without hidden ones.
/// `noun` names such a file in the error for a folder that has none.
std::vector<Input> expand_folders(const std::vector<std::string>& names, const FileTest& wanted,
                                  const std::string& noun);

std::vector<std::string> paths_of(const std::vector<Input>& inputs);

}  // namespace rdmascope
