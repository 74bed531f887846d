// What a stream remembers only to explain a failure: where it sends to, what had worked, and which
// READ it cannot get past.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "model/silence_facts.h"
#include "track/rc/message_assembler.h"

namespace rdmascope {

class StreamWitness {
 public:
  explicit StreamWitness(const Packet& opener) {
    if (opener.has_ethernet()) next_hop_ = opener.dst_mac();
  }

  /// A QP's destination MAC is set once, when it is connected.
  std::optional<Mac> next_hop() const { return next_hop_; }
  const Served& served() const { return served_; }

  void on_completed(const PendingMessage& message) {
    ++served_.messages;
    if (message.verb == Verb::send) {
      served_.largest_send = std::max(served_.largest_send, message.length);
    } else if (message.rkey != 0) {
      served_.rkey = message.rkey;
      served_.read_depth = std::max<std::uint32_t>(served_.read_depth, message.read_depth);
    }
  }
  void on_read_response(Sequence sequence, std::uint32_t size) {
    if (size > payload_that_always_fits) first_large_ = std::min(first_large_, sequence);
  }
  /// The stream has gone back to the READ at `sequence`, and would use `next` for a new request.
  void on_repeated_read(Sequence sequence, Sequence next, const Packet& request) {
    if (!repeated_ || repeated_->sequence != sequence)
      repeated_ = std::make_unique<RepeatedRead>(RepeatedRead{.sequence = sequence});
    repeated_->next = next;
    repeated_->length = request.dma_length;
    repeated_->read.psn = request.psn.value();
    repeated_->read.repeats.add(request.moment());
  }
  /// `mtu` is 0 if unknown.
  std::optional<StuckRead> stuck_read(Sequence next, std::uint32_t mtu) const;

 private:
  struct RepeatedRead {
    Sequence sequence = 0;
    Sequence next = 0;
    std::uint32_t length = 0;
    StuckRead read;
  };

  std::optional<Mac> next_hop_;
  /// The first READ response that is too large for a standard Ethernet link.
  Sequence first_large_ = INT64_MAX;
  std::unique_ptr<RepeatedRead> repeated_;
  /// It comes last so as to lie beside the other members of RcStream that ACKs touch.
  Served served_;
};

}  // namespace rdmascope
