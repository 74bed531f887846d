// Matches the commands of one connection with their data and their completions.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/storage/command_clock.h"
#include "analysis/storage/command_sink.h"
#include "analysis/storage/pdu.h"
#include "analysis/storage/storage_facts.h"

namespace rdmascope::storage {

/// The end of a connection that sent something.
enum Side : std::uint8_t { initiator_side, target_side };

/// What is kept of a message, or of a ResendEvent, until its turn comes.
struct Sighting {
  Span span;
  StreamId stream = no_stream;
  /// `other` for a resend.
  Verb verb = Verb::other;
  /// A command or a completion of its sender may have been missed just before it, or within it.
  bool after_gap = false;
  bool cut = false;
  /// Of a READ or a WRITE.
  RemoteBuffer buffer;
  /// The frame that a resend repeats.
  FrameNumber original = 0;
  Crossing crossing;
  Pdu pdu;
};

class CommandQueue {
 public:
  /// `sink` may be null.
  CommandQueue(const PairKey& pair, PairFacts& facts, CommandSink* sink)
      : pair_{pair}, facts_{facts}, sink_{sink} {}

  /// Takes what both sides sent, in the order in which it passed the tap.
  void take(Side side, Sighting& sighting);
  /// Something that `side` sent by that frame is not in the capture.
  void on_gap(Side side, FrameNumber frame);
  /// Whether the initiator's next message follows a gap, or is yet to come.
  void set_next_in_doubt(bool in_doubt) { next_in_doubt_ = in_doubt; }
  void set_round_trip_to_initiator(Nanos round_trip) { to_initiator_ = round_trip; }

  /// The commands with no completion so far, the oldest first. Unless `sees_target`, the capture
  /// would not have shown one.
  std::vector<Unanswered> outstanding(bool sees_target) const;
  /// Passes those to the sink, and forgets them.
  void close(bool sees_target);
  FrameNumber last_command_frame() const { return last_command_frame_; }
  /// Up to `now`.
  Nanos out_of_credits(Nanos now) const;
  void start_window(Nanos now);
  void check_invariants() const;

 private:
  struct Outstanding {
    Command command;
    Pdu pdu;
    CommandClock clock;
    absl::InlinedVector<CommandPart, 3> parts;
    /// What a reply chunk held.
    std::optional<std::uint32_t> status_in_chunk;
    std::uint64_t bytes_read = 0;
    std::uint64_t bytes_written = 0;
    bool delivered = false;
    bool resent = false;
    bool misplaced = false;
    bool read_end_missed = false;
    /// How many gaps the target's messages had had when it was sent.
    std::uint32_t gaps_before = 0;
  };
  /// An identifier, and above it whether the target chose it.
  using Key = std::uint64_t;
  using BufferStart = std::pair<std::uint32_t, std::uint64_t>;
  struct BufferUse {
    std::uint32_t length;
    Key key;
  };
  using Commands = absl::flat_hash_map<Key, Outstanding>;

  static Key key_of(Side asker, std::uint32_t id) { return Key{asker} << 32 | id; }
  void on_command(Side side, Sighting& sighting);
  void on_completion(Side side, Sighting& sighting);
  void on_data(const Sighting& sighting);
  void on_resend(Side side, const Sighting& resend);
  void claim_stray(Key key, const Sighting& command);
  void complete(Commands::iterator found, const Sighting& completion);
  bool may_be_another_commands(const Outstanding& entry) const;
  Outstanding* user_of(const RemoteBuffer& buffer);
  /// With its operation settled, and no outcome yet.
  Command describe(const Outstanding& entry) const;
  Unanswered describe_waiting(const Outstanding& entry, bool sees_target) const;
  void give_up(Commands::iterator found);
  void retire(Commands::iterator found, const Command& command);
  void forget_lost();
  void watch_credits(Nanos now);

  PairKey pair_;
  PairFacts& facts_;
  CommandSink* sink_;
  Commands outstanding_;
  /// Hosts may give all their buffers one key, so it takes the address to tell them apart.
  absl::btree_map<BufferStart, BufferUse> buffers_;
  /// Recent completions that matched no command, which may yet come.
  std::deque<Sighting> strays_;
  SendQueueModel send_queue_;
  /// By Side, the latest frame by which something was missed.
  FrameNumber gaps_[2] = {};
  /// Outstanding commands from before the target's latest gap, which may have ended in it.
  std::size_t in_doubt_ = 0;
  std::uint32_t target_gaps_ = 0;
  FrameNumber last_command_frame_ = 0;
  bool next_in_doubt_ = false;
  bool heard_target_ = false;
  std::optional<bool> is_admin_;
  /// Of the commands whose match was beyond doubt.
  Nanos longest_latency_ = 0;
  Nanos to_initiator_ = 0;
  std::size_t next_clearance_ = 0;

  std::uint32_t credits_ = 0;
  /// 0 while credits are left.
  Nanos out_of_credits_since_ = 0;
  Nanos out_of_credits_ = 0;
};

}  // namespace rdmascope::storage
