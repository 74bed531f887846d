#pragma once

#include <cstdint>
#include <string_view>

namespace rdmascope {

/// Copies made by a mirror count only in frames, rdma_packets and duplicated_packets.
struct Totals {
  std::uint64_t frames = 0;
  std::uint64_t rdma_packets = 0;
  std::uint64_t retransmitted_packets = 0;
  std::uint64_t sequence_naks = 0;
  std::uint64_t rnr_naks = 0;
  std::uint64_t fatal_naks = 0;
  std::uint64_t reordered_packets = 0;
  std::uint64_t capture_missed_packets = 0;
  std::uint64_t duplicated_packets = 0;
  std::uint64_t ce_packets = 0;
  std::uint64_t cnps = 0;
  std::uint64_t pfc_frames = 0;
  std::uint64_t pause_frames = 0;
  std::uint64_t icrc_good = 0;
  std::uint64_t icrc_bad = 0;
  std::uint64_t icrc_unchecked = 0;
  std::uint64_t iwarp_fpdus = 0;
  std::uint64_t mpa_crc_bad = 0;
  std::uint64_t malformed_packets = 0;
  std::uint64_t vcrc_bad = 0;
  std::uint64_t unknown_opcodes = 0;
  std::uint64_t rd_or_dc_packets = 0;
};

struct TotalsKey {
  std::string_view name;
  std::uint64_t Totals::*member;
};

inline constexpr TotalsKey totals_keys[] = {
    {"frames", &Totals::frames},
    {"rdma_packets", &Totals::rdma_packets},
    {"retransmitted_packets", &Totals::retransmitted_packets},
    {"sequence_naks", &Totals::sequence_naks},
    {"rnr_naks", &Totals::rnr_naks},
    {"fatal_naks", &Totals::fatal_naks},
    {"reordered_packets", &Totals::reordered_packets},
    {"capture_missed_packets", &Totals::capture_missed_packets},
    {"duplicated_packets", &Totals::duplicated_packets},
    {"ce_packets", &Totals::ce_packets},
    {"cnps", &Totals::cnps},
    {"pfc_frames", &Totals::pfc_frames},
    {"pause_frames", &Totals::pause_frames},
    {"icrc_good", &Totals::icrc_good},
    {"icrc_bad", &Totals::icrc_bad},
    {"icrc_unchecked", &Totals::icrc_unchecked},
    {"iwarp_fpdus", &Totals::iwarp_fpdus},
    {"mpa_crc_bad", &Totals::mpa_crc_bad},
    {"malformed_packets", &Totals::malformed_packets},
    {"vcrc_bad", &Totals::vcrc_bad},
    {"unknown_opcodes", &Totals::unknown_opcodes},
    {"rd_or_dc_packets", &Totals::rd_or_dc_packets},
};

}  // namespace rdmascope
