// Whether a packet belongs to a stream. A BTH names only the destination QP, and QP numbers are
// reused, so the PSNs must tell.
#pragma once

#include "track/rc/rc_stream.h"

namespace rdmascope {

/// How well a response suits a stream.
enum class Fit : std::uint8_t {
  none,
  near,
  /// To a request from before the capture began, if to any of this stream's.
  earlier,
  exact,
};
Fit fit_of(const RcStream& stream, const Packet& response, const OpcodeInfo& info);

/// Whether a response with this PSN could be to this connection at all.
inline bool is_within_reach(const RcStream& stream, Psn psn) {
  const RequestWindow& requests = stream.requests();
  const Sequence sequence = requests.sequence_of(psn);
  return sequence >= requests.acked() - far_jump && sequence <= requests.next() + far_jump;
}

/// Whether a request belongs to a new connection that reuses the QP number.
enum class Restart : std::uint8_t { no, yes, perhaps };
Restart restart_by(const RcStream& stream, const Packet& request, const OpcodeInfo& info);

/// Decides a `perhaps`: whether `response`, to `messages` doubtful requests, is a new connection's.
bool msn_starts_over(const RcStream& stream, const Packet& response, std::uint32_t messages);
/// Decides a `perhaps` that no response followed: whether the stream never used this PSN, nor would
/// use it next.
bool lies_outside(const RcStream& stream, Psn psn);

}  // namespace rdmascope
