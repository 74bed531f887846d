#include "track/rc/stream_matching.h"

#include "wire/infiniband/bth.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

/// A response this close to a stream's PSNs may be to requests that were not captured.
constexpr Sequence near_distance = 1024;
constexpr Sequence widest_window = 65'536;
/// Tearing a QP down and setting one up takes longer than this.
constexpr Nanos reconnect_time = 2 * millisecond;

/// Whether a response has the opcode and the size that its place in this READ calls for.
bool has_shape_of(const PendingMessage& read, Sequence sequence, const Packet& response,
                  const OpcodeInfo& info) {
  const Sequence before = sequence - read.first;
  const Sequence size = response.payload_length;
  if (info.first != (before == 0)) return false;
  if (!read.length_declared || response.headers_cut) return true;
  if (!info.last) return (before + 1) * size < read.length;
  for (Sequence mtu = smallest_mtu; mtu <= largest_mtu; mtu *= 2) {
    if (size <= mtu && before * mtu + size == read.length) return true;
  }
  return false;
}

}  // namespace

Fit fit_of(const RcStream& stream, const Packet& response, const OpcodeInfo& info) {
  const Transport transport = stream.identity().transport;
  if (info.transport != transport && transport != Transport::xrc) return Fit::none;
  const RequestWindow& requests = stream.requests();
  const Sequence sequence = requests.sequence_of(response.psn);
  const Sequence next = requests.next();
  const PendingMessage* message =
      stream.has_reads() ? stream.messages().covering(sequence) : nullptr;
  const bool is_read = message != nullptr
                           ? message->verb == Verb::read
                           : sequence >= next && sequence < next + stream.messages().span_doubt();
  if (info.role == Role::read_response && is_read) {
    // A READ that is resumed half-way is answered as a shorter one.
    const MessageAssembler& waiting = stream.messages();
    const PendingMessage& read = message != nullptr ? *message : waiting[waiting.size() - 1];
    const bool fits = stream.recovery().has_begun() || has_shape_of(read, sequence, response, info);
    return fits ? Fit::exact : Fit::near;
  }
  const Sequence oldest = std::max<Sequence>(requests.acked(), next - widest_window);
  if (sequence < oldest - near_distance || sequence >= next + near_distance) return Fit::none;
  if (sequence < 0 && requests.acked() == 0) return Fit::earlier;
  if (sequence < oldest - 1 || sequence >= next) return Fit::near;

  const SentPacket* sent = requests.find(sequence);
  if (sent == nullptr || !Syndrome{response.syndrome}.is_ack()) return Fit::exact;
  const OpcodeInfo& request = opcode_info(sent->opcode);
  if (info.role == Role::read_response) return request.verb == Verb::other ? Fit::exact : Fit::near;
  const bool same_kind = (info.verb == Verb::atomic) == (request.verb == Verb::atomic) && !is_read;
  return same_kind && (sent->ack_request || request.last) ? Fit::exact : Fit::near;
}

Restart restart_by(const RcStream& stream, const Packet& request, const OpcodeInfo& info) {
  const RequestWindow& requests = stream.requests();
  const Sequence sequence = requests.sequence_of(request.psn);
  const Sequence jump = sequence - requests.next();
  const Nanos pause = request.time - stream.last_time();
  const Sequence slack = stream.messages().span_doubt();
  if (jump >= 0 && jump <= slack) return Restart::no;
  if (jump > far_jump + slack ||
      sequence < std::min(requests.acked(), requests.next() - far_jump) - far_jump) {
    return Restart::yes;
  }
  if (!info.first || pause < reconnect_time) return Restart::no;
  if (stream.ended() && (sequence < requests.acked() || jump > 0)) return Restart::yes;

  const bool new_port =
      request.src_port != stream.route().src_port && !stream.route().src_port_varies;
  const bool distant = sequence < -near_distance || jump > near_distance;
  if (!stream.reliable())
    return jump < 0 || new_port || (distant && pause > second) ? Restart::yes : Restart::no;
  if (!stream.answered()) {
    const bool elsewhere = distant || (new_port && sequence <= 0) || jump < -widest_window;
    return elsewhere && pause > 100 * millisecond ? Restart::yes : Restart::no;
  }
  if (sequence >= requests.acked() && jump < 0) return Restart::no;
  if (new_port && !requests.has_outstanding()) return Restart::yes;
  return stream.recovery().blocked_at() == sequence ? Restart::no : Restart::perhaps;
}

bool msn_starts_over(const RcStream& stream, const Packet& response, std::uint32_t messages) {
  // Some senders never fill the MSN in.
  if (response.msn() == 0 && stream.msn() == 0)
    return stream.requests().sequence_of(response.psn) < -near_distance;
  const std::int32_t step = Psn{response.msn()} - Psn{stream.msn()};
  return response.msn() <= messages &&
         (step < 0 || (step == 0 && lies_outside(stream, response.psn)));
}

bool lies_outside(const RcStream& stream, Psn psn) {
  const Sequence sequence = stream.requests().sequence_of(psn);
  return sequence < 0 || sequence > stream.requests().next();
}

}  // namespace rdmascope
