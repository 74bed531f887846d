#pragma once

#include <memory>
#include <span>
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

  /// Whether the first frame that the engine has not had is `shown`, byte for byte.
  bool comes_next(const Frame& shown);
  /// Analyses the records up to `last`, which will not be stepped to. False if there is no such
  /// record.
  bool pass_through(FrameNumber last);

  struct alignas(cache_line) Verdict {
    /// Its `data` is void until it is stepped to.
    Packet packet;
    /// As it stood when the frame came, whatever the rest of the run has added.
    FrameNote note;
  };
  /// On the file's next frame, until the next call; its packet borrows the bytes of `shown`. Null
  /// if the next frame is another, or if reading on would not pay.
  const Verdict* step_to(const Frame& shown) {
    if (!is_ahead() && !analyse_run_from(shown)) [[unlikely]]
      return nullptr;
    Verdict& verdict = run_[next_];
    Packet& packet = verdict.packet;
    if (packet.frame != shown.number || packet.time != shown.time ||
        packet.captured_length != shown.captured_length) [[unlikely]] {
      return nullptr;
    }
    packet.data = shown.data;
    prefetch<sizeof(Verdict)>(run_.data(), ++next_ * sizeof(Verdict));
    return &verdict;
  }

  /// Whether the engine has had frames that were not stepped to.
  bool is_ahead() const { return next_ != run_.size(); }
  const CaptureInfo& file() const { return source_->info(); }

 private:
  bool has_unfed();
  std::span<const Packet> unfed();
  void feed(std::span<const Packet> packets);
  [[gnu::noinline]] bool analyse_run_from(const Frame& shown);

  std::vector<Verdict> run_;
  std::size_t next_ = 0;

  FrameBatch batch_;
  DecodedPackets packets_;
  std::vector<FrameNote> notes_;
  /// How many of the batch the engine has had.
  std::size_t fed_ = 0;

  /// What the runs have saved, less what reading them has cost, in bytes read. It starts high
  /// enough for a stretch of large frames to pass.
  std::int64_t gain_ = 4 << 20;
  std::unique_ptr<FrameSource> source_;
  Engine& engine_;
  const DecodeOptions& options_;
};

}  // namespace rdmascope::plugin
