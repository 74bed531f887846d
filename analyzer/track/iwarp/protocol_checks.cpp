#include "track/iwarp/protocol_checks.h"

namespace rdmascope {
namespace {

/// The ready signal that `fpdu` could be, or 0.
std::uint8_t ready_signal_in(const Fpdu& fpdu) {
  const ddp::Header header = fpdu.header();
  if (header.opcode() == rdmap::read_request) {
    const Bytes body = fpdu.body();
    const bool cut = body.size() < rdmap::read_layout.size;
    return cut || read<rdmap::read_size>(body.data()) == 0 ? mpa::by_read : 0;
  }
  if (fpdu.body_length() != 0) return 0;
  if (header.opcode() == rdmap::write) return mpa::by_write;
  return header.row().verb == Verb::send ? mpa::by_send : 0;
}

}  // namespace

void add_violation(IwarpSide& side, Violation kind, Moment moment,
                   const ViolationExample& example) {
  Violations& violations = side.violations[kind];
  if (!violations.events) violations.first = example;
  violations.events.add(moment);
}

void check_negotiation(const mpa::Startup& request, const mpa::Startup& reply, IwarpSide& replier) {
  const auto blame = [&](Violation kind) { add_violation(replier, kind, replier.startup_at); };
  if (reply.rejected) return;
  if (reply.revision > request.revision) blame(Violation::bad_startup);
  const auto is_cut = [](const mpa::Startup& frame) {
    return frame.enhanced && !frame.negotiation;
  };
  if (is_cut(request) || is_cut(reply)) return;
  const mpa::Negotiation asked = request.negotiation.value_or(mpa::Negotiation{});
  const mpa::Negotiation given = reply.negotiation.value_or(mpa::Negotiation{});
  if (asked.peer_to_peer && !given.peer_to_peer) {
    blame(Violation::peer_to_peer_dropped);
  } else if (given.peer_to_peer && !asked.peer_to_peer) {
    blame(Violation::peer_to_peer_unasked);
  } else if (given.peer_to_peer && (asked.ready_signals & given.ready_signals) == 0) {
    blame(Violation::no_common_ready_signal);
  }
}

void check_first_message(const Fpdu& fpdu, const mpa::Startup& reply, IwarpSide& initiator) {
  if (!reply.negotiation || !reply.negotiation->peer_to_peer) return;
  const std::uint8_t agreed = reply.negotiation->ready_signals;
  const std::uint8_t opcode = fpdu.header().opcode();
  if (agreed == 0 || opcode == rdmap::terminate || (ready_signal_in(fpdu) & agreed) != 0) return;
  add_violation(initiator, Violation::wrong_first_message, fpdu.span.last,
                {.fpdu = fpdu, .is_empty = ready_signal_in(fpdu) != 0});
}

void MessageOrder::start() {
  queues_.fill(Due{1, 0});
  shared_msn_ = 1;
}

void MessageOrder::check(const Fpdu& fpdu, IwarpSide& sender) {
  if (fpdu.header().tagged()) {
    check_tagged(fpdu, sender);
  } else if (fpdu.header().opcode() != rdmap::terminate) {
    check_untagged(fpdu, sender);
  }
}

void MessageOrder::check_tagged(const Fpdu& fpdu, IwarpSide& sender) {
  const ddp::Header header = fpdu.header();
  std::optional<Placement>& due = placements_[header.row().answers ? 1 : 0];
  if (due && (header.stag() != due->stag || header.offset() != due->offset)) {
    add_violation(sender, Violation::wrong_offset, fpdu.span.last, {fpdu, due->offset, due->stag});
  }
  due = Placement{header.stag(), header.offset() + fpdu.body_length()};
  if (header.last()) due.reset();
}

void MessageOrder::check_untagged(const Fpdu& fpdu, IwarpSide& sender) {
  const ddp::Header header = fpdu.header();
  const std::uint32_t msn = header.msn();
  const std::uint32_t offset = header.message_offset();
  std::optional<Due>& due = queues_[header.row().queue];
  counts_apart_ = counts_apart_ || msn != shared_msn_.value_or(msn);
  if (due && msn != due->msn) {
    add_violation(sender, counts_apart_ ? Violation::wrong_msn : Violation::shared_msn,
                  fpdu.span.last, {fpdu, due->msn});
  } else if (due && offset != due->offset) {
    add_violation(sender, Violation::wrong_offset, fpdu.span.last, {fpdu, due->offset});
  }
  due = header.last() ? Due{msn + 1, 0} : Due{msn, offset + fpdu.body_length()};
  shared_msn_ = due->msn;
}

}  // namespace rdmascope
