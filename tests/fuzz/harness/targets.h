// The ways in for untrusted bytes. libFuzzer and the seeded pass in unit_tests both use them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "support/packet_builder.h"

namespace rdmascope::test::fuzz {

using Captures = std::vector<std::filesystem::path>;

struct Target {
  std::string_view name;
  /// Throws std::logic_error where the product breaks a promise that no sanitizer checks.
  void (*run)(Bytes input);
  /// Inputs to start from, of at most `most_bytes`.
  std::vector<Buffer> (*seeds)(const Captures& captures, std::size_t most_bytes);
  std::size_t most_bytes;
  /// Its input is a script of frames.
  bool takes_frames;
};

std::span<const Target> targets();

/// Only a share of the scripts go on from the trackers to the rules and the formats.
inline bool sample_late_stages = false;

void run_storage(Bytes input);

/// The capture files in a folder and below, sorted.
Captures captures_under(const std::filesystem::path& folder);

std::vector<Buffer> file_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> frame_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> traffic_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> iwarp_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> subnet_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> nvme_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> nfs_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> nccl_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> wrapping_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> sflow_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> multipath_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> policy_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> report_seeds(const Captures& captures, std::size_t most_bytes);

}  // namespace rdmascope::test::fuzz
