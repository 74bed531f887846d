// Where an iWARP peer breaks the protocol.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "model/iwarp_facts.h"

namespace rdmascope {

void add_violation(IwarpSide& side, Violation kind, Moment moment,
                   const ViolationExample& example = {});

/// Compares a reply with its request, and blames the side that replied.
void check_negotiation(const mpa::Startup& request, const mpa::Startup& reply, IwarpSide& replier);
/// In peer-to-peer mode the initiator must open with the empty message that the reply chose.
void check_first_message(const Fpdu& fpdu, const mpa::Startup& reply, IwarpSide& initiator);

/// Follows the MSNs and offsets of one direction's FPDUs.
class MessageOrder {
 public:
  /// The start-up frame was seen, so each queue starts at MSN 1.
  void start();
  /// FPDUs may have been missed.
  void forget() { *this = {}; }
  /// For an FPDU whose header suits its opcode.
  void check(const Fpdu& fpdu, IwarpSide& sender);

 private:
  struct Due {
    std::uint32_t msn;
    std::uint32_t offset;
  };
  struct Placement {
    std::uint32_t stag;
    std::uint64_t offset;
  };

  void check_tagged(const Fpdu& fpdu, IwarpSide& sender);
  void check_untagged(const Fpdu& fpdu, IwarpSide& sender);

  std::array<std::optional<Due>, rdmap::queue_count> queues_;
  /// Where an unfinished Write and an unfinished Read Response go on.
  std::array<std::optional<Placement>, 2> placements_;
  /// What is due if one counter serves all queues, for as long as that fits.
  std::optional<std::uint32_t> shared_msn_;
  bool counts_apart_ = false;
};

}  // namespace rdmascope
