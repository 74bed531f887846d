#include "track/rc/missed_traffic.h"

#include <cmath>

namespace rdmascope {
namespace {

std::uint64_t excess_over(std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); }

}  // namespace

std::uint64_t MissedTraffic::seen_and_completed(const MessageAssembler& waiting) const {
  std::uint64_t not_completed = 0;
  for (std::uint32_t index = 0; index < waiting.size(); ++index)
    not_completed += waiting[index].has_last ? 1 : 0;
  return excess_over(last_packets_, not_completed);
}

void MissedTraffic::start_counting(const MessageAssembler& waiting) {
  has_msn_ = true;
  completed_ = seen_and_completed(waiting) + unfinished_;
}

void MissedTraffic::estimate(std::uint64_t requests, std::uint64_t responses, std::uint32_t mtu,
                             const MessageAssembler& waiting, GapFates& fates) const {
  if (requests == 0 && responses == 0) return;
  // Some responders never fill the MSN in. With no packet that fills the MTU, each was a message.
  const std::uint64_t unseen =
      std::max(excess_over(completed_, seen_and_completed(waiting)), unfinished_);
  const std::uint64_t messages =
      mtu == 0 ? requests : std::min(excess_over(unseen, settled_messages_), requests);
  const auto mean = [&](std::uint64_t bytes, std::uint64_t packets) {
    return packets != 0 ? static_cast<double>(bytes) / static_cast<double>(packets) : mtu;
  };
  fates.missed_messages += messages;
  fates.missed_bytes +=
      (requests - messages) * mtu +
      std::llround(static_cast<double>(messages) * mean(last_packet_bytes_, last_packets_) +
                   static_cast<double>(responses) * mean(read_response_bytes_, read_responses_));
}

}  // namespace rdmascope
