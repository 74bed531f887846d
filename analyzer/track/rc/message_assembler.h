// Puts a stream's requests together into messages by their PSNs, so that the order in which they
// arrive does not matter. It holds each message until a response completes it.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "base/prefetch.h"
#include "track/message_router.h"
#include "track/rc/history.h"
#include "wire/infiniband/opcode.h"
#include "wire/packet.h"

namespace rdmascope {

/// How many PSNs a READ of this length takes. An `mtu` of 0 is taken for the largest.
std::uint32_t read_span(std::uint32_t length, std::uint32_t mtu);

/// A run of PSNs that belong to one message: all of it, or a piece whose neighbours are missing.
struct alignas(cache_line) PendingMessage {
  /// What only the consumers of messages need.
  struct Details {
    struct Free {
      void operator()(Details* own) const { own->arena.destroy(own); }
    };
    explicit Details(Arena& owner) : arena{owner} {}

    Arena& arena;
    Moment last;
    std::optional<std::uint32_t> immediate;
    std::optional<std::uint32_t> invalidated_key;
    absl::InlinedVector<std::uint8_t, 64> leading_bytes;
    MessageTransit transit;
    bool cut = false;
  };

  Sequence first = 0;
  /// The earliest of its packets to arrive.
  Moment start;
  std::uint64_t virtual_address = 0;
  std::uint32_t rkey = 0;
  /// As a header declared it, or else the payload seen.
  std::uint32_t length = 0;
  std::uint32_t span = 0;
  /// For a READ, how many were outstanding once it had been sent.
  std::uint16_t read_depth = 0;
  Verb verb = Verb::other;
  bool has_first : 1 = false;
  bool has_last : 1 = false;
  bool length_declared : 1 = false;
  bool has_gap : 1 = false;
  /// PSNs between the message before and this one were never captured.
  bool follows_gap : 1 = false;
  std::unique_ptr<Details, Details::Free> details;

  Sequence end() const { return first + span; }
  bool whole() const { return has_first && has_last; }
  /// Whether `later` can be the rest of this message.
  bool is_continued_by(const PendingMessage& later) const {
    return !has_last && !later.has_first && verb == later.verb;
  }
};

class MessageAssembler {
 public:
  explicit MessageAssembler(HistoryBudget& budget) : queue_{budget} {}

  MessageAudience& audience() { return audience_; }
  /// Whether such a message gets Details and is told. Any SEND may make a sink want the other verbs
  /// too, and its answer may come some packets late, so from the first on all are followed.
  bool follows(Verb verb) const { return audience_.wants(had_send_ ? Verb::send : verb); }
  /// Of the message that has this PSN; null if it has left, or has no Details.
  MessageTransit* transit_of(Sequence sequence);

  std::uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// In the order of their PSNs.
  const PendingMessage& operator[](std::uint32_t index) const { return at(index); }
  const PendingMessage* address_of(std::uint32_t index) const {
    return queue_.address_of(head_ + index);
  }
  /// The message that has this PSN, even if that packet is missing; or null.
  const PendingMessage* covering(Sequence sequence) const;
  std::uint32_t reads_waiting() const { return reads_waiting_; }
  /// The size of the latest message, as far as its pieces show it.
  std::uint32_t latest_size() const;

  /// add() needs room for one more. If this gives none, the caller must take_oldest().
  bool has_room(bool may_grow) { return size_ < queue_.capacity() || (may_grow && grow()); }
  /// Takes the first sighting of a request that uses `span` PSNs. Returns the piece that it joined,
  /// or null if its message has been taken already.
  const PendingMessage* add(Sequence sequence, std::uint32_t span, const Packet& packet,
                            const OpcodeInfo& info);
  /// Only adds to the Details of its READ.
  void add_read_response(Sequence sequence, const Packet& packet);

  /// Whether all of the oldest message lies before `end`, so that no more of it will come.
  bool oldest_ends_by(Sequence end) {
    // The second test spares reading the next message after an ACK that names the last one taken.
    if (size_ == 0 || taken_through_ >= end || at(0).end() > end) return false;
    if (at(0).has_last) [[likely]]
      return size_ > 1 || !span_guessed_;
    return unfinished_ends_by(end);
  }
  /// It lasts until the next add().
  PendingMessage&& take_oldest();

  // A READ takes a PSN for each of its responses, so without the MTU its span is a guess.
  bool span_guessed() const { return span_guessed_; }
  void set_span_guessed(bool guessed) { span_guessed_ = guessed && size_ != 0; }
  /// How many more PSNs the latest READ may take than was guessed.
  Sequence span_doubt() const;
  /// The next request has PSN `next`. Corrects the guess, and returns the READ's end.
  Sequence fit_read_before(Sequence next);
  /// A response has come. Corrects the guess if it is the latest READ's, and returns that READ's
  /// end.
  std::optional<Sequence> fit_read_to(Sequence response, bool is_last, std::uint32_t mtu);

  /// Frees the queue, which must be empty.
  void forget() { queue_.release(); }
  void check_invariants() const;

 private:
  PendingMessage& at(std::uint32_t index) const { return queue_[head_ + index]; }
  std::uint32_t first_ending_after(Sequence sequence) const;
  [[gnu::noinline]] bool grow();
  [[gnu::noinline]] const PendingMessage* add_late(Sequence sequence, std::uint32_t span,
                                                   const Packet& packet, const OpcodeInfo& info);
  PendingMessage& put(std::uint32_t index, Sequence sequence, std::uint32_t span,
                      const Packet& packet, const OpcodeInfo& info);
  [[gnu::noinline]] void open_slot(std::uint32_t index);
  [[gnu::noinline]] void add_details(PendingMessage& message, const Packet& packet,
                                     const OpcodeInfo& info) const;
  /// Joins the piece at `index` and the next.
  [[gnu::noinline]] void join(std::uint32_t index);
  [[gnu::noinline]] bool unfinished_ends_by(Sequence end);

  [[no_unique_address]] Ring<PendingMessage> queue_;
  std::uint32_t head_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t reads_waiting_ = 0;
  /// The end of the last message taken.
  Sequence taken_through_ = 0;
  /// The end of the latest message, which spares each new one reading it.
  Sequence end_ = 0;
  MessageAudience audience_;
  bool span_guessed_ = false;
  bool had_send_ = false;
};

}  // namespace rdmascope
