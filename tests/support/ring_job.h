// A plain NCCL ring in lockstep, of any size, for the benchmark and as a seed for the fuzzer.
#pragma once

#include <cstdint>
#include <functional>

#include "base/time.h"
#include "support/packet_builder.h"

namespace rdmascope::test {

struct RingJob {
  std::uint16_t ranks = 4;
  std::uint32_t collectives = 3;
  std::uint32_t steps = 2;
  std::uint32_t packets_per_transfer = 1;
  std::uint32_t mtu = 4096;
  /// An index into nccl::record_layouts.
  std::size_t layout = 1;

  /// Rank n is host n + 1. Rank 1 begins each collective late, by a quarter of a collective.
  /// `emit` gets the frames in order, each with its time and its two hosts.
  void run(const std::function<void(Nanos, const Envelope&, const Buffer&)>& emit) const;
};

}  // namespace rdmascope::test
