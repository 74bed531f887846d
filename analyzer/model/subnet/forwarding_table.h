#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/time.h"
#include "wire/management/lid.h"
#include "wire/management/smp.h"

namespace rdmascope {

/// As much of a switch's linear forwarding table as the capture showed.
struct ForwardingTable {
  struct Block {
    std::uint16_t number = 0;
    /// A write to it has had no answer, so it may or may not have changed.
    bool in_doubt = false;
    /// The frame that last showed it.
    FrameNumber frame = 0;
    std::array<std::uint8_t, smp::lft::block_size> ports{};

    Lid first_lid() const { return number * smp::lft::block_size; }
  };

  /// By number.
  std::vector<Block> blocks;
  /// The switch drops higher LIDs, whatever the blocks hold. 0 when unknown.
  Lid top = 0;

  /// The index at which the block is, or belongs.
  std::size_t place_of(std::uint32_t number) const {
    // A manager writes all blocks in order, so the search is rarely needed.
    if (blocks.empty() || blocks.back().number < number) return blocks.size();
    if (has(number, number)) return number;
    const auto before = [&](const Block& block) { return block.number < number; };
    return std::partition_point(blocks.begin(), blocks.end(), before) - blocks.begin();
  }
  bool has(std::uint32_t number, std::size_t place) const {
    return place < blocks.size() && blocks[place].number == number;
  }
  std::uint8_t port_in(const Block& block, std::uint32_t lid) const {
    return top != 0 && lid > top ? smp::lft::no_route : block.ports[lid % smp::lft::block_size];
  }
  const Block* block_of(Lid lid) const {
    const std::uint32_t number = lid / smp::lft::block_size;
    const std::size_t place = place_of(number);
    return has(number, place) ? &blocks[place] : nullptr;
  }

  /// Calls `visit(lid, port)` for each LID that has a route, in order.
  template <typename Visit>
  void each_route(Visit visit) const {
    for (const Block& block : blocks) {
      for (std::uint32_t lid = block.first_lid(); lid < block.first_lid() + smp::lft::block_size;
           ++lid) {
        const std::uint8_t port = port_in(block, lid);
        if (lid != 0 && port != smp::lft::no_route) visit(static_cast<Lid>(lid), port);
      }
    }
  }
};

}  // namespace rdmascope
