// The analysis of one open file. Nothing in this folder calls epan, so nothing here is longjmp'd.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "dissect/describe.h"
#include "model/report.h"
#include "run/pipeline.h"
#include "session/file_facts.h"
#include "session/frame_numbers.h"
#include "track/switch_clock.h"

namespace rdmascope::plugin {

/// Feeds Wireshark's frames to the engine one by one, on their first visit, and answers for the
/// frame last visited.
class Session {
 public:
  /// Without `analyse`, only iWARP is followed, as far as finding its headers requires.
  Session(RunOptions options, bool analyse);

  /// Where the capture file is, if Wireshark can be made to say. FileFacts lists what that adds.
  void set_path(std::string path);
  /// For Decode As. It holds from the next visit on.
  void add_roce_port(std::uint16_t port);

  enum class Visit : std::uint8_t { first, again };

  /// Decodes a frame, which has Wireshark's number, and analyses it if this is its first visit.
  /// `section` is its pcapng section. Returns false if the frame has certainly no fields of ours.
  bool visit(Frame frame, Visit visit, std::uint32_t section = 0);

  // Each of these ends the analysis: a frame whose first visit comes later is only decoded.
  /// Judges the capture, once.
  void conclude();
  /// Judges the capture if it holds RDMA or flow control. Any other capture is not read again, and
  /// gets no findings on its frames, unless the user asks for a table.
  void conclude_if_relevant();

  bool has_ended() const { return ended_; }
  /// Null until the session is concluded.
  const CaptureReport* report() const { return report_ ? &*report_ : nullptr; }
  const Table& pauses() const { return pauses_; }
  FrameNumbers& numbers() { return numbers_; }
  bool analyses() const { return analyse_; }
  const RunOptions& options() const { return options_; }
  FrameNote note_of(FrameNumber shown) const;
  /// The other stream of the same iWARP connection, or no_stream.
  StreamId reverse_of(StreamId stream) const;

  // These are about the frame last visited.
  const Packet& packet() const { return packet_; }
  const FrameNote& note() const { return note_; }
  /// Where this packet was sent again, if it held its stream up until a NAK or a timeout; else 0.
  /// The packets that go-back-N merely repeats after it do not count. It is a shown number.
  FrameNumber resent_in() const { return resent_in_; }
  /// False for an ordinary packet, which then need not be described.
  bool may_need_expert() const;
  /// Describes the frame on the first call. Links to other frames are still record numbers.
  std::span<const FieldValue> fields();

 private:
  void end_analysis();
  void link_resend();
  void link_iwarp_streams();
  bool is_cited() const { return !index_.citing(packet_.frame).empty(); }

  RunOptions options_;
  bool analyse_;
  Engine engine_;
  FrameNumbers numbers_;
  FileFacts file_;
  SwitchClock switch_clock_;
  /// Whether any frame so far was RDMA or flow control.
  bool relevant_ = false;
  bool ended_ = false;

  /// From the record of a packet that held its stream up, to that of its next sending.
  absl::flat_hash_map<FrameNumber, FrameNumber> resends_;
  using TcpEnd = std::pair<Address, std::uint16_t>;
  absl::flat_hash_map<std::pair<TcpEnd, TcpEnd>, StreamId> first_stream_of_connection_;
  absl::flat_hash_map<StreamId, StreamId> reverse_streams_;

  Packet packet_;
  FrameNote note_;
  FrameNumber resent_in_ = 0;
  FieldList fields_;
  bool described_ = false;

  /// Held from the end of the analysis until the report is made of them.
  Facts facts_;
  std::optional<CaptureReport> report_;
  FindingIndex index_;
  InferredSpeeds speeds_;
  Table pauses_;
};

}  // namespace rdmascope::plugin
