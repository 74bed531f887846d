// NCCL's clear-to-send record. A receiver writes one to eight of them into a ring of slots at the
// sender, which then writes its data to the buffers that they name. They are little-endian.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace rdmascope::nccl {

inline constexpr std::uint32_t most_records = 8;
inline constexpr std::uint32_t short_record = 32;
inline constexpr std::uint32_t long_record = 64;
inline constexpr std::uint32_t most_bytes = most_records * long_record;

/// The places of a record's fields. The buffer's address is at 0, and its size at 8.
struct RecordLayout {
  std::string_view versions;
  std::uint8_t size;
  std::uint8_t key_at;
  std::uint8_t count_at;
  std::uint8_t tag_at;
  std::uint8_t index_at;
};

inline constexpr RecordLayout record_layouts[] = {{"2.12 to 2.19", short_record, 12, 16, 20, 24},
                                                  {"2.20 to 2.23", long_record, 12, 20, 24, 32},
                                                  {"2.24 to 2.29", long_record, 16, 32, 36, 40},
                                                  {"2.30 or later", long_record, 16, 48, 52, 56}};

/// As much of a record as was captured.
struct Record {
  /// Null if the capture ends before the tag. Only `buffer` can then be known.
  const RecordLayout* layout = nullptr;
  std::uint64_t buffer = 0;
  std::uint64_t size = 0;
  std::uint32_t key = 0;
  /// The rank that is to send the data.
  std::uint32_t tag = 0;
  /// Counts from 1 on each connection; 0 if it was cut off.
  std::uint64_t index = 0;
};

constexpr bool could_hold_records(std::uint32_t length) {
  const std::uint32_t size = length <= most_records * short_record ? short_record : long_record;
  return length != 0 && length <= most_bytes && length % size == 0;
}

/// The first record of a WRITE of `length` bytes, of which `captured` is the start. Nothing if
/// those bytes cannot be a clear-to-send.
std::optional<Record> read_first_record(Bytes captured, std::uint32_t length);
/// The record at `position`, if its tag was captured.
std::optional<Record> read_record(Bytes captured, const RecordLayout& layout, std::size_t position);

}  // namespace rdmascope::nccl
