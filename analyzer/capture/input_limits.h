// What a capture may hold. docs/inputs.md states these.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rdmascope {

/// Four times tcpdump's largest snap length, which leaves room for BIG TCP.
inline constexpr std::uint32_t max_record_length = 1 << 20;
/// Of a pcapng block of any type.
inline constexpr std::uint32_t max_block_length = 16 << 20;
inline constexpr std::size_t max_interfaces = 4096;
/// Of joined files. Any number may follow one another.
inline constexpr std::size_t max_overlapping_files = 256;
/// 128 MiB, which is what `zstd --long` and `zstd --ultra -22` use.
inline constexpr int max_zstd_window_log = 27;
/// Twice what `xz -9` uses.
inline constexpr int max_xz_dictionary_mib = 128;
/// Past `expansion_allowance` bytes, compressed input may grow at most `max_expansion` times.
/// Jumbo frames full of zeros reach about 1,000.
inline constexpr std::uint64_t max_expansion = 4000;
inline constexpr std::uint64_t expansion_allowance = 64 << 20;

/// Small enough that a batch is still in the cache when it is decoded.
inline constexpr std::size_t batch_bytes = 128 << 10;

}  // namespace rdmascope
