// What a stream carried in packets that the capture missed. PSNs give their number, the MSNs in
// ACKs give how many of them ended a message, and the packets that were seen give their sizes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "model/transport_facts.h"
#include "track/rc/message_assembler.h"

namespace rdmascope {

class MissedTraffic {
 public:
  /// The first sighting of a request that ends a message.
  void on_last_packet(std::uint32_t payload) {
    ++last_packets_;
    last_packet_bytes_ += payload;
  }
  void on_read_response(std::uint32_t payload) {
    ++read_responses_;
    read_response_bytes_ += payload;
  }
  /// A message has been acknowledged, and its last packet was never seen.
  void on_unfinished_message() { ++unfinished_; }
  /// The MSN of a response that made progress. `waiting` no longer holds what it completed.
  void on_msn(std::uint32_t msn, const MessageAssembler& waiting) {
    if (has_msn_) [[likely]] {
      completed_ += std::max(Psn{msn} - Psn{msn_}, 0);
    } else {
      start_counting(waiting);
    }
    msn_ = msn;
  }

  /// Adds to `fates` what that many more missed requests and READ responses carried.
  void estimate(std::uint64_t requests, std::uint64_t responses, std::uint32_t mtu,
                const MessageAssembler& waiting, GapFates& fates) const;
  /// That estimate is final, so later ones leave its messages out.
  void settle(const GapFates& fates) { settled_messages_ += fates.missed_messages; }

 private:
  [[gnu::noinline]] void start_counting(const MessageAssembler& waiting);
  std::uint64_t seen_and_completed(const MessageAssembler& waiting) const;

  std::uint64_t unfinished_ = 0;
  std::uint64_t settled_messages_ = 0;
  std::uint64_t read_responses_ = 0;
  std::uint64_t read_response_bytes_ = 0;
  /// Messages known to be complete: those seen up to the first MSN, and then as MSNs count them.
  std::uint64_t completed_ = 0;
  std::uint32_t msn_ = 0;
  bool has_msn_ = false;
  // Requests touch only these, which come last so as to lie beside RcStream's other such members.
  std::uint64_t last_packets_ = 0;
  std::uint64_t last_packet_bytes_ = 0;
};

}  // namespace rdmascope
