#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Where one shard's trackers put their results, and their only way to anything outside the shard.
///
/// While the shard runs apart from the others, all that it tells waits in a journal. The journals
/// are then played back in file order, so that listeners hear what one loop over the packets would
/// have told them. A stream that opens meanwhile gets a provisional id, which never leaves the
/// shard.
class ShardOutput final : public EventSink {
 public:
  /// A packet's place among those that the shards are running apart on.
  using Position = std::uint32_t;
  static constexpr Position no_position = UINT32_MAX;

  explicit ShardOutput(TrackerOutput& whole)
      : notes{whole.notes}, connections{whole.connections}, whole_{whole} {}
  ShardOutput(const ShardOutput&) = delete;
  ShardOutput& operator=(const ShardOutput&) = delete;
  ~ShardOutput() override;

  Totals totals;
  /// Null unless a verdict is wanted on each frame. Shards then never run apart.
  FrameLog* const notes;
  /// Null unless the hosts' own lists of QPs were given.
  const std::shared_ptr<const KnownConnections>& connections;
  std::uint64_t flows_freed = 0;

  void on_event(const Event& event) override;
  void reached(const Limit& limit, Moment moment);
  /// Numbers a new stream, and announces it.
  StreamIdentity open_stream(StreamIdentity stream, Moment at);
  /// Numbers a new class. Its id may be read only in_order().
  void open_class(ClassTraffic& traffic);
  void use_class(StreamId stream, const ClassTraffic& traffic);

  /// Who wants a new stream's messages. Only in_order().
  MessageAudience audience_of(const StreamIdentity& stream) const {
    return whole_.messages.audience_of(stream);
  }
  /// The stream and its audience may be freed only in_order().
  void deliver(const MessageEvent& message, MessageAudience& audience);
  void deliver(const ResendEvent& resend, const MessageAudience& audience);

  /// Calls `action` once every earlier packet of every shard has had its turn, and alone. The
  /// present packet lasts until then.
  template <typename Action>
  void in_order(Action action) {
    if (position_ == no_position) return action();
    postpone(std::move(action));
  }
  /// The id by which the rest of the program knows a stream. Only in_order(), or between runs.
  StreamId public_id(StreamId id) const {
    const StreamId index = id - first_provisional;
    return index < public_ids_.size() ? public_ids_[index] : id;
  }
  static bool may_be_provisional(StreamId id) { return id >= first_provisional; }
  /// Tells `sink` the event, with its streams' public ids.
  void publish(const Event& event, EventSink& sink) const;
  std::size_t provisional_ids() const { return public_ids_.size(); }

  /// What follows is about this packet and goes to the journal; with no_position, it goes straight
  /// out again.
  void move_to(Position position) { position_ = position; }
  /// The first packet that has something in the journal, or no_position.
  Position next_in_journal() const {
    return played_ < journal_.size() ? journal_[played_].position : no_position;
  }
  /// Plays back all that the journal has on that packet.
  void play_next();

 private:
  static constexpr StreamId first_provisional = StreamId{1} << 31;

  struct Entry {
    Position position;
    void* action;
    /// Frees the action, after calling it if `call` is set.
    void (*finish)(void* action, Arena& arena, bool call);
  };

  template <typename Action>
  [[gnu::noinline]] void postpone(Action action) {
    journal_.push_back({position_, actions_.make<Action>(std::move(action)),
                        [](void* kept, Arena& arena, bool call) {
                          if (call) (*static_cast<Action*>(kept))();
                          arena.destroy(static_cast<Action*>(kept));
                        }});
  }

  TrackerOutput& whole_;
  Position position_ = no_position;
  std::vector<Entry> journal_;
  std::size_t played_ = 0;
  Arena actions_;
  /// By provisional id.
  std::vector<StreamId> public_ids_;
};

}  // namespace rdmascope
