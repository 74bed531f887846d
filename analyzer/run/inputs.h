// From the names on a command line to the files to read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rdmascope {

struct Input {
  std::string path;
  /// Why a folder gave no file, if it gave none.
  std::string error;
};

using FileTest = bool (*)(const std::filesystem::path&);

/// By its name (job.pcap, job.pcap3.gz) or else by its first bytes.
bool looks_like_capture(const std::filesystem::path& file);

/// Replaces each folder by the files beneath it that pass `wanted`, sorted, without hidden ones.
/// `noun` names such a file in the error for a folder that has none.
std::vector<Input> expand_folders(const std::vector<std::string>& names, FileTest wanted,
                                  const std::string& noun);

std::vector<std::string> paths_of(const std::vector<Input>& inputs);

}  // namespace rdmascope
