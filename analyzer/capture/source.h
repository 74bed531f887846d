#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/capture_info.h"
#include "capture/frame.h"

namespace rdmascope {

/// Some frames and the bytes that they borrow. A batch is refilled without allocating, and its
/// frames stay valid until then, so one thread can read a batch while another works on the last.
struct FrameBatch {
  std::vector<std::uint8_t> storage;
  std::vector<Frame> frames;
  /// The part of a file that FrameSource::load() has put in `storage`, if any.
  std::uint64_t loaded_from = 0;
  std::size_t loaded_bytes = 0;
};

/// Anything that yields frames.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  /// Refills `batch` with at least one frame; false at the end. Damage ends the input and is listed
  /// in info().problems.
  virtual bool next(FrameBatch& batch) = 0;
  /// Complete once next() has returned false.
  virtual const CaptureInfo& info() const = 0;
  /// The share of the input read so far, where its size is known.
  virtual std::optional<double> progress() const = 0;

  // Most of reading a plain file is copying, which several threads can do at once beforehand. These
  // two only save next() time, and both may run beside it.
  /// Where the bytes lie for a call of next(), if that is known: for the first call, then the
  /// second, and so on.
  virtual std::optional<std::uint64_t> reserve() { return std::nullopt; }
  virtual void load(FrameBatch& /*batch*/, std::uint64_t /*reserved*/) const {}

  /// Whether next() takes longer than all that is done with its frames.
  virtual bool is_slow() const { return info().compressed; }
  /// Whether its frames' times already allow for the timestamps that a switch put in them.
  virtual bool has_final_times() const { return false; }
};

/// A bound of a time window.
struct TimeBound {
  Nanos time = 0;
  /// Whether `time` counts from the capture's first frame rather than from the epoch.
  bool relative = false;
};

struct ReadOptions {
  /// A BPF expression; empty for none.
  std::string filter;
  std::optional<TimeBound> from;
  std::optional<TimeBound> until;
};

/// Opens a file, or standard input for "-". Throws InputError if nothing in it can be read.
std::unique_ptr<FrameSource> open_capture(const std::string& path, const ReadOptions& options = {});

}  // namespace rdmascope
