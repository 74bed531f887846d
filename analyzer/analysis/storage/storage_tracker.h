// Finds the storage connections among the streams by what their SENDs hold, on any port and with or
// without a handshake, and follows their commands.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/storage/command_log.h"
#include "analysis/storage/connection.h"
#include "analysis/storage/waiting.h"
#include "facts/consumer.h"

namespace rdmascope::storage {

class StorageTracker final : public Consumer {
 public:
  /// `sink`, if given, must outlast the last event.
  explicit StorageTracker(CommandSink* sink = nullptr) : sink_{sink} {}

  MessageInterest on_stream(const StreamIdentity& stream) override;
  MessageInterest on_message(const MessageEvent& message) override;
  void on_resend(const ResendEvent& resend) override;
  void on_event(const Event& event) override;
  /// Adds StorageFacts, unless there is no storage traffic. With a sink, no message may follow.
  void conclude(Facts& facts) override;
  void start_window() override;
  void keep_notes() override;

  /// Null unless notes are kept.
  const CommandLog* log() const { return log_.get(); }

 private:
  /// Names a stream by its two ends, so that the opposite one can be found.
  struct Route {
    Address src;
    Address dst;
    std::optional<std::uint32_t> src_qp;
    std::uint32_t dst_qp = 0;
    std::uint32_t vni = 0;

    static Route of(const MessageEvent& message);
    /// Only of one that has `src_qp`.
    Route reversed() const { return {dst, src, dst_qp, src_qp.value_or(0), vni}; }
    auto operator<=>(const Route&) const = default;
  };

  struct Followed {
    StorageConnection connection;
    /// That of the commands.
    Route route;
    std::uint16_t interface = 0;
    /// By Side.
    std::array<StreamId, 2> streams{no_stream, no_stream};
    std::array<bool, 2> closed{};
    /// The latest frame by which the capture is known to have missed a packet of the target.
    FrameNumber missed = 0;
    /// A fatal NAK has ended it.
    Moment broken;
    /// The capture has it on another interface too.
    bool seen_twice = false;
    bool active_in_window = true;
    bool is_iwarp = false;
    Moment last;
  };
  using Connections = std::list<Followed>;
  struct Member {
    Connections::iterator followed;
    Side side;
  };

  /// A stream whose SENDs have not yet shown what it carries.
  struct Candidate {
    /// A SEND that may be a completion, for the case that its command is still to be told.
    struct Kept {
      StreamIdentity stream;
      std::vector<std::uint8_t> bytes;
      std::uint32_t length = 0;
      Moment first;
      Moment last;
      Moment completed;
      bool has_own_response = false;
      bool after_gap = false;
    };
    std::optional<Route> route;
    std::vector<Kept> kept;
  };

  MessageInterest on_new_stream(const MessageEvent& message);
  MessageInterest probe(const MessageEvent& message, const Route& route);
  MessageInterest follow(const MessageEvent& message, const Route& route, Protocol protocol);
  MessageInterest pass(const Member& member, const MessageEvent& message);
  void join(Connections::iterator followed, Side side, StreamId stream);
  void forget_candidate(StreamId stream);
  void on_closed(const StreamClosed& closed);
  Remains remains_of(Followed& followed, Nanos now);
  void drop(Connections::iterator followed);
  void drop_dormant();

  CommandSink* sink_;
  std::unique_ptr<CommandLog> log_;
  StorageFacts tallies_;
  Connections connections_;
  absl::flat_hash_map<StreamId, Member> members_;
  std::map<Route, Connections::iterator> by_route_;
  /// How far each undecided stream is from being given up. Few of them need a Candidate.
  absl::flat_hash_map<StreamId, std::uint32_t> misses_;
  absl::flat_hash_map<StreamId, Candidate> candidates_;
  std::map<Route, StreamId> candidates_by_route_;
  /// Of connections that are no longer followed, and left commands without a completion.
  std::vector<Remains> remains_;
  std::size_t next_sweep_ = 0;
  Nanos latest_ = 0;
};

}  // namespace rdmascope::storage

namespace rdmascope {
std::unique_ptr<Consumer> make_storage_tracker();
}  // namespace rdmascope
