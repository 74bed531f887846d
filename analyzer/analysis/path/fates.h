#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "analysis/path/passage.h"

namespace rdmascope {

/// What the transport's own traffic says of a packet that the other point lacks.
enum class Fate : std::uint8_t {
  /// A NAK named it, or a resend started with it or because of it.
  lost,
  /// Nothing could show its arrival: it was resent with others, or is never acknowledged.
  untold,
  /// Acknowledged without having been resent.
  arrived,
  /// Its loss would have drawn a resend, and none came before the end.
  unheeded,
};

struct Unmatched {
  Moment moment;
  std::uint32_t flow = 0;
  std::uint32_t wire_length = 0;
  Duty duty = Duty::request;
};

/// Follows the traffic at one point, to learn the fate of packets seen only there.
class FateWatcher {
 public:
  using Report = std::function<void(const Unmatched&, Fate)>;

  explicit FateWatcher(Report report) : report_{std::move(report)} {}

  /// Takes every passage but copies, in capture order. `opposite_flow` matters only on iWARP.
  void add(const Passage& passage, bool unmatched, std::uint32_t opposite_flow);
  void finish();

 private:
  struct Open {
    Unmatched packet;
    /// An earlier sending of it may be what gets acknowledged.
    bool has_rival = false;
    /// It belongs to a resend, so the sender may give up before it tries again.
    bool in_retry = false;
  };
  /// By position in the sequence, which does not wrap.
  using OpenSet = absl::btree_multimap<std::int64_t, Open>;

  /// One sequence space: a stream's PSNs, or one direction of a TCP connection.
  struct Exchange {
    OpenSet requests;
    OpenSet acknowledgements;
    OpenSet read_responses;
    std::int64_t position = 0;
    std::int64_t highest_request = INT64_MIN;
    std::int64_t last_request = INT64_MIN;
    bool started = false;
    bool resending = false;
    /// After a NAK, the responder holds nothing from there on, until the first resend.
    int rewinds_since_nak = 2;

    std::int64_t unwrap(std::uint32_t sequence, int bits);
  };

  void add_request(Exchange& exchange, std::int64_t position, const Passage& passage,
                   bool unmatched);
  void add_response(Exchange& exchange, std::int64_t position, const Passage& passage,
                    bool unmatched);
  void add_iwarp(const Passage& passage, bool unmatched, std::uint32_t opposite_flow);
  void open(OpenSet& set, std::int64_t position, const Open& packet);
  /// Settles the packets from `first` to `last` as `judge` says.
  template <typename Judge>
  void settle(OpenSet& set, std::int64_t first, std::int64_t last, const Judge& judge);
  void give_up_on(const Open& packet);

  Report report_;
  std::vector<Exchange> by_stream_;
  std::vector<Exchange> by_tcp_flow_;
  std::size_t open_count_ = 0;
};

}  // namespace rdmascope
