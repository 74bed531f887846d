// Capture files written byte by byte from the format specifications, and what reading them gives.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <fstream>
#include <iterator>
#include <ostream>
#include <string>
#include <vector>

#include "base/error.h"
#include "capture/file_source.h"

namespace rdmascope::test {

struct StoredFrame {
  Nanos time = 0;
  std::string bytes;
  std::uint32_t wire_length = 0;
  FrameNumber number = 0;
  std::uint16_t interface = 0;
  LinkType link_type = LinkType::ethernet;

  bool operator==(const StoredFrame&) const = default;
};

struct ReadCapture {
  std::vector<StoredFrame> frames;
  CaptureInfo info;

  std::string problem() const { return info.problems.empty() ? "" : info.problems[0].message; }
  std::vector<FrameNumber> numbers() const {
    std::vector<FrameNumber> result(frames.size());
    for (std::size_t i = 0; i < frames.size(); ++i) result[i] = frames[i].number;
    return result;
  }
};

inline Bytes bytes_of(const std::string& text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

/// Copies each batch only after the next was filled, as a pipeline's second thread would.
inline ReadCapture read_all(const std::unique_ptr<FrameSource>& source) {
  ReadCapture result;
  FrameBatch batches[2];
  bool more = source->next(batches[0]);
  for (int i = 0; more; i ^= 1) {
    more = source->next(batches[i ^ 1]);
    for (const Frame& frame : batches[i].frames) {
      result.frames.push_back({frame.time,
                               {reinterpret_cast<const char*>(frame.data), frame.captured_length},
                               frame.wire_length,
                               frame.number,
                               frame.interface,
                               frame.link_type});
    }
  }
  result.info = source->info();
  return result;
}

inline ReadCapture read_all(const std::string& file, std::size_t piece = SIZE_MAX) {
  return read_all(read_capture(bytes_of(file), piece));
}

/// The message of the InputError that `action` throws, or "".
template <typename Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

inline std::string save(const std::string& path, const std::string& content) {
  std::ofstream{path, std::ios::binary} << content;
  return path;
}

inline std::string load(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  return {std::istreambuf_iterator<char>{file}, {}};
}

struct FileEncoder {
  bool big_endian = false;

  std::string number(std::uint64_t value, int size) const {
    std::string bytes;
    for (int i = 0; i < size; ++i)
      bytes += static_cast<char>(value >> 8 * (big_endian ? size - 1 - i : i));
    return bytes;
  }
  std::string u16(std::uint64_t value) const { return number(value, 2); }
  std::string u32(std::uint64_t value) const { return number(value, 4); }
  std::string u64(std::uint64_t value) const { return number(value, 8); }

  std::string pcap_header(std::uint32_t magic = 0xa1b2c3d4, std::uint32_t link = 1,
                          int minor = 4) const {
    return u32(magic) + u16(2) + u16(minor) + u64(0) + u32(65535) + u32(link);
  }
  std::string record(std::uint32_t seconds, std::uint32_t fraction,
                     const std::string& bytes) const {
    return u32(seconds) + u32(fraction) + u32(bytes.size()) + u32(bytes.size()) + bytes;
  }

  static std::string padded(const std::string& bytes) {
    return bytes + std::string(-bytes.size() % 4, '\0');
  }
  std::string block(std::uint32_t type, const std::string& body) const {
    const std::string length = u32(padded(body).size() + 12);
    return u32(type) + length + padded(body) + length;
  }
  std::string option(int code, const std::string& value) const {
    return u16(code) + u16(value.size()) + padded(value);
  }
  std::string section() const {
    return block(0x0a0d0d0a, u32(0x1a2b3c4d) + u16(1) + u16(0) + u64(~0ULL));
  }
  std::string interface(int link = 1, const std::string& options = "", int snap = 0) const {
    return block(1, u16(link) + u16(0) + u32(snap) + options);
  }
  std::string packet(int interface, std::uint64_t ticks, const std::string& bytes,
                     const std::string& options = "") const {
    return block(6, u32(interface) + u32(ticks >> 32) + u32(ticks) + u32(bytes.size()) +
                        u32(bytes.size()) + padded(bytes) + options);
  }
  std::string statistics(int interface, const std::string& options) const {
    return block(5, u32(interface) + u64(0) + options);
  }
};

inline constexpr FileEncoder little_endian;

/// `count` frames of varied lengths, at second `first` and every `step` seconds after it.
inline std::string numbered_pcap(int count, int first = 1, int step = 1) {
  std::string file = little_endian.pcap_header();
  for (int i = first; i < first + count * step; i += step) {
    file += little_endian.record(i, 0, std::to_string(i) + std::string(i * 37 % 900, '.'));
  }
  return file;
}

}  // namespace rdmascope::test

#define CHECK_MENTIONS(text, part)                                         \
  do {                                                                     \
    const std::string whole_text = (text);                                 \
    CHECK_MESSAGE(whole_text.find(part) != std::string::npos, whole_text); \
  } while (false)
