#pragma once

#include <memory>
#include <vector>

#include "base/prefetch.h"
#include "capture/source.h"
#include "run/decoded_packets.h"

namespace rdmascope::plugin {

/// Whether a frame may have fields of ours, findings aside.
inline bool is_ours(const Packet& packet, const FrameNote& note) {
  switch (packet.kind) {
    case PacketKind::rdma:
    case PacketKind::rdma_no_bth:
    case PacketKind::link_control:
    case PacketKind::pfc:
    case PacketKind::pause:
    case PacketKind::lldp:
      return true;
    default:
      return note.stream != no_stream || note.priority != FrameNote::no_priority;
  }
}

/// Reads the file beside Wireshark, and analyses it a run of frames ahead.
///
/// Between two frames the stock dissectors push our code and state out of the processor's caches,
/// so a run costs a fraction of what its frames would one by one.
class ReadAhead {
 public:
  /// The references must outlive it. The engine must not have been fed.
  ReadAhead(std::unique_ptr<FrameSource> source, Engine& engine, const DecodeOptions& options);

  /// Whether the file's next frame is `shown`, byte for byte.
  bool comes_next(const Frame& shown);
  /// Analyses the records up to `last` and steps over them. False if the file has no such record.
  bool pass_through(FrameNumber last);
  /// Steps to the file's next frame. False if that is not `shown`, or if reading on would not pay.
  bool step_to(const Frame& shown) {
    if (next_ == analysed_ && !analyse_run_from(shown)) [[unlikely]]
      return false;
    if (!is_same_record(batch_.frames[next_], shown)) [[unlikely]]
      return false;
    ++next_;
    prefetch<sizeof(Frame)>(batch_.frames.data(), next_ * sizeof(Frame));
    prefetch<sizeof(Packet)>(packets_.all().data(), next_ * sizeof(Packet));
    prefetch(notes_.data(), (next_ + 1) * sizeof(FrameNote) - 1);
    return true;
  }

  // Of the frame stepped to.
  const Packet& packet() const { return packets_.all()[next_ - 1]; }
  /// As it stood when the frame came, whatever the rest of the run has added.
  const FrameNote& note() const { return notes_[next_ - 1]; }

  /// Whether the engine has had frames that were not stepped to.
  bool is_ahead() const { return next_ != analysed_; }
  const std::vector<CaptureInterface>& interfaces() const { return source_->info().interfaces; }

 private:
  static bool is_same_record(const Frame& a, const Frame& b) {
    return a.number == b.number && a.time == b.time && a.captured_length == b.captured_length;
  }
  bool has_next();
  void decode_batch();
  [[gnu::noinline]] bool analyse_run_from(const Frame& shown);
  void weigh_run();

  // Places in the batch.
  std::uint32_t next_ = 0;
  std::uint32_t analysed_ = 0;
  FrameBatch batch_;
  std::vector<FrameNote> notes_;
  DecodedPackets packets_;

  /// What the runs have saved, less what reading them has cost, in bytes read. It starts high
  /// enough for a stretch of large frames to pass.
  std::int64_t gain_ = 4 << 20;
  std::unique_ptr<FrameSource> source_;
  Engine& engine_;
  const DecodeOptions& options_;
};

}  // namespace rdmascope::plugin
