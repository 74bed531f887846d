// One storage connection: parses the messages of its two streams, and puts them back in the order
// in which they passed the tap. Each stream tells a message only with its ACK, so that order is
// lost between the two.
#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "analysis/storage/command_queue.h"
#include "model/message.h"

namespace rdmascope::storage {

class StorageConnection {
 public:
  StorageConnection(const PairKey& pair, PairFacts& facts, CommandSink* sink)
      : pair_{pair}, queue_{pair, facts, sink} {}

  const PairKey& pair() const { return pair_; }
  CommandQueue& queue() { return queue_; }

  void on_message(Side side, const MessageEvent& message);
  void on_resend(Side side, const ResendEvent& resend);
  /// Passes on what still waits for the other side's next message.
  void flush();

 private:
  /// A queue that keeps its memory, where a deque would allocate for each of these large items.
  class SightingQueue {
   public:
    bool empty() const { return items_.empty(); }
    std::size_t size() const { return items_.size() - head_; }
    Sighting& front() { return items_[head_]; }
    void push_back(Sighting&& sighting) { items_.push_back(std::move(sighting)); }
    void pop_front();

   private:
    std::vector<Sighting> items_;
    std::size_t head_ = 0;
  };
  struct Half {
    SightingQueue waiting;
    CrossingTimer timer;
  };

  Pdu parse(Side side, const MessageEvent& message) const;
  void pass_on(bool all);

  PairKey pair_;
  std::array<Half, 2> halves_;
  CommandQueue queue_;
};

}  // namespace rdmascope::storage
