#include "track/iwarp/iwarp_session.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "wire/iwarp/terminate.h"

namespace rdmascope {
namespace {

/// Adapters allow some hundreds, so it takes a capture without the responses to reach this. The
/// older half is then forgotten, which costs at most their latency samples.
constexpr std::size_t most_unanswered_requests = 2048;
constexpr std::ptrdiff_t request_search_depth = 256;

std::uint32_t saturated(std::uint64_t value) {
  return std::min<std::uint64_t>(value, std::numeric_limits<std::uint32_t>::max());
}

}  // namespace

IwarpSession::IwarpSession(IwarpShared& shared, IwarpConnectionFacts& facts, const Packet& first)
    : shared_{shared}, facts_{facts}, vni_{first.vni} {
  facts.sides[0].host = first.src;
  facts.sides[0].port = first.src_port;
  facts.sides[1].host = first.dst;
  facts.sides[1].port = first.dst_port;
  on_first_segment(1, first);
}

void IwarpSession::on_first_segment(int from, const Packet& packet) {
  ends_[from].marking = {packet.interface, packet.vlan, packet.traffic_class, packet.ttl};
}

Stream* IwarpSession::open_stream(int owner, Moment moment) {
  End& end = ends_[owner];
  if (end.own != nullptr) return end.own;
  const IwarpSide& side = facts_.sides[owner];
  const IwarpSide& peer = facts_.sides[1 - owner];
  end.own = &end.row;
  static_cast<StreamIdentity&>(end.row) =
      shared_.output.open_stream({.dst_qp = peer.port,
                                  .src = side.host,
                                  .dst = peer.host,
                                  .vni = vni_,
                                  .interface = end.marking.interface,
                                  .vlan = end.marking.vlan,
                                  .src_port = side.port,
                                  .transport = Transport::iwarp,
                                  .traffic_class = end.marking.traffic_class,
                                  .ttl = end.marking.ttl},
                                 moment);
  end.row.span.include(moment);
  end.row.src_qp = side.port;
  end.row.pairing = side.startup || peer.startup ? Pairing::cm : Pairing::inferred;
  const MessageRouter& router = shared_.output.messages;
  if (const MessageAudience audience = router.audience_of(end.row))
    end.messages = std::make_unique<IwarpMessages>(router, end.row, audience);
  return end.own;
}

void IwarpSession::on_startup(int from, StartupNote frame, Moment moment) {
  IwarpSide& side = facts_.sides[from];
  const mpa::Startup startup = mpa::read_startup(frame.bytes);
  side.startup = startup;
  side.startup_at = moment;
  End& end = ends_[from];
  end.order.start();
  end.unbroken = true;
  end.current = open_stream(startup.reply ? 1 - from : from, moment);

  if (startup.private_length > mpa::most_private_data) {
    add_violation(side, Violation::bad_startup, moment);
  }
  if (startup.rejected) {
    const std::size_t skipped = startup.negotiation ? mpa::negotiation_layout.size : 0;
    side.reject_data.assign(frame.bytes.begin() + mpa::startup_size + skipped, frame.bytes.end());
  }
  if (const auto& other = facts_.sides[1 - from].startup; other && other->reply != startup.reply) {
    check_negotiation(startup.reply ? *other : startup, startup.reply ? startup : *other,
                      facts_.sides[startup.reply ? from : 1 - from]);
  }
  frame.late = moment.frame != shared_.frame;
  if (shared_.output.notes != nullptr) shared_.log.add(moment.frame, std::move(frame));
}

void IwarpSession::on_header(int from, const Fpdu& fpdu) {
  const ddp::Header header = fpdu.header();
  // A Terminate joins the stream that it ends, and makes none of its own if there is one.
  const bool to_peer = header.opcode() == rdmap::terminate
                           ? ends_[1 - from].own != nullptr || ends_[from].own == nullptr
                           : header.row().answers;
  ends_[from].current = open_stream(to_peer ? 1 - from : from, fpdu.span.first);
}

void IwarpSession::lose_track(int from) {
  End& end = ends_[from];
  End& peer = ends_[1 - from];
  end.order.forget();
  if (end.messages) end.messages->on_break();
  end.message_bytes = {};
  end.unbroken = peer.unbroken = false;
  peer.in_response = false;
}

void IwarpSession::on_fpdu(int from, const FramedFpdu& fpdu) {
  IwarpSide& side = facts_.sides[from];
  const IwarpSide& peer = facts_.sides[1 - from];
  End& end = ends_[from];
  const ddp::Header header = fpdu.header();
  const Moment moment = fpdu.span.last;
  ++shared_.output.totals.iwarp_fpdus;
  ++side.fpdus;
  const bool is_first = !std::exchange(end.has_sent_fpdu, true);
  ++side.fpdus_by_opcode[header.opcode()];
  side.good_crcs += fpdu.crc_status == CrcStatus::good ? 1 : 0;
  side.has_markers = side.has_markers || fpdu.markers != 0;
  on_header(from, fpdu);
  if (fpdu.follows_break) lose_track(from);
  Stream* stream = end.current;
  if (stream != nullptr) stream->span.include(fpdu.span);
  Sent sent{.moment = moment};
  std::memcpy(sent.header.data(), header.data(), sent.header.size());
  end.sent.add(sent);

  FrameNumber related = 0;
  if (fpdu.crc_status == CrcStatus::bad) {
    ++shared_.output.totals.mpa_crc_bad;
    side.bad_crcs.add(moment);
    lose_track(from);
  } else if (!header.has_known_control() || !header.suits_opcode(fpdu.ulpdu_length())) {
    add_violation(side, Violation::invalid_header, moment, {fpdu});
    lose_track(from);
  } else {
    if (fpdu.ulpdu_length() > side.largest_ulpdu && !fpdu.follows_break) {
      side.largest_ulpdu = fpdu.ulpdu_length();
      side.largest_ulpdu_at = moment;
    }
    if (is_first && !fpdu.follows_break && side.startup && peer.startup && peer.startup->reply) {
      check_first_message(fpdu, *peer.startup, side);
    }
    if (fpdu.wrong_marker || fpdu.swapped_marker) {
      add_violation(side, Violation::misplaced_marker, moment);
    }
    end.order.check(fpdu, side);
    pass_to_messages(from, fpdu);
    related = header.opcode() == rdmap::terminate ? on_terminate(from, fpdu)
                                                  : follow_message(from, fpdu, stream);
  }

  if (FrameLog* notes = shared_.output.notes) {
    shared_.log.add({fpdu, shared_.frame, related});
    if (stream == nullptr) return;
    // Frames that waited for a hole or for proof get their stream only now.
    notes->set(moment.frame, &FrameNote::stream, stream->id);
    notes->edit(fpdu.span.first.frame, [&](FrameNote& first) {
      if (first.stream == no_stream) first.stream = stream->id;
    });
  }
}

void IwarpSession::pass_to_messages(int from, const FramedFpdu& fpdu) {
  const bool answers = fpdu.header().row().answers;
  std::unique_ptr<IwarpMessages>& messages = ends_[answers ? 1 - from : from].messages;
  if (!messages || fpdu.header().opcode() == rdmap::terminate) return;
  if (answers) {
    messages->on_response(fpdu);
  } else {
    messages->on_request(fpdu);
  }
  if (!messages->audience()) messages.reset();
}

/// Returns the frame of the request that `fpdu` answers, if any.
FrameNumber IwarpSession::follow_message(int from, const Fpdu& fpdu, Stream* stream) {
  const ddp::Header header = fpdu.header();
  const rdmap::OpcodeRow& row = header.row();
  End& end = ends_[from];
  End& peer = ends_[1 - from];
  const std::uint32_t payload = row.has_payload ? fpdu.body_length() : 0;
  std::uint64_t& so_far = end.message_bytes[row.answers ? 1 : 0];
  so_far += payload;
  if (stream != nullptr) stream->payload_bytes += payload;
  if (row.answers && !peer.in_response) {
    peer.being_answered = take_request(peer, fpdu);
    peer.in_response = true;
  }
  const Moment request = row.answers ? peer.being_answered : Moment{};
  if (!header.last()) return request.frame;

  const std::uint32_t size = saturated(std::exchange(so_far, 0));
  const bool awaits_answer = !row.answers && (row.verb == Verb::read || row.verb == Verb::atomic);
  Nanos latency = -1;
  if (row.answers) {
    peer.in_response = false;
    if (request.frame != 0 && fpdu.span.last.time >= request.time) {
      latency = fpdu.span.last.time - request.time;
      peer.latency.add(latency);
      peer.completions.add(latency);
    }
  } else if (awaits_answer) {
    add_request(end, fpdu);
  }
  if (stream != nullptr) {
    stream->largest_message = std::max(stream->largest_message, size);
    stream->messages += row.answers ? 0 : 1;
    stream->messages_by_verb[static_cast<int>(row.verb)] += row.answers ? 0 : 1;
  }
  if (shared_.output.notes != nullptr && !awaits_answer) {
    shared_.output.notes->edit(fpdu.span.last.frame, [&](FrameNote& note) {
      note.end_message(row.verb, size);
      note.latency = latency;
    });
  }
  return request.frame;
}

void IwarpSession::add_request(End& requester, const Fpdu& fpdu) {
  std::vector<Request>& requests = requester.requests;
  if (requests.size() >= most_unanswered_requests && requester.answered < requests.size() / 2) {
    requester.answered = requests.size() / 2;
    requester.unbroken = false;
  }
  if (requester.answered >= (requests.size() + 1) / 2) {
    requests.erase(requests.begin(), requests.begin() + std::exchange(requester.answered, 0));
  }
  Request request{fpdu.span.last, 0, 0};
  if (const Bytes body = fpdu.body(); body.size() >= 12) {
    const bool is_read = fpdu.header().opcode() == rdmap::read_request;
    request.tag =
        is_read ? read<rdmap::sink_stag>(body.data()) : read<rdmap::atomic::id>(body.data());
    request.offset = is_read ? read<rdmap::sink_offset>(body.data()) : 0;
  }
  requests.push_back(request);
}

Moment IwarpSession::take_request(End& requester, const Fpdu& response) {
  const auto oldest = requester.requests.begin() + requester.answered;
  const auto last = oldest + std::min(requester.requests.end() - oldest, request_search_depth);
  auto found = oldest;
  if (!requester.unbroken) {
    const ddp::Header header = response.header();
    const Bytes body = response.body();
    if (!header.tagged() && body.size() < 4) return {};
    const std::uint32_t tag =
        header.tagged() ? header.stag() : read<rdmap::atomic::answered_id>(body.data());
    const std::uint64_t offset = header.tagged() ? header.offset() : 0;
    found = std::find_if(oldest, last, [&](const Request& request) {
      return request.tag == tag && request.offset == offset;
    });
  }
  if (found == last) {
    requester.unbroken = false;
    return {};
  }
  requester.answered += found - oldest + 1;
  return found->moment;
}

FrameNumber IwarpSession::on_terminate(int from, const Fpdu& fpdu) {
  Moment offender;
  if (const auto terminate = rdmap::read_terminate(fpdu.body())) {
    const Bytes quoted = terminate->ddp_header;
    const Sent* sent = ends_[1 - from].sent.newest([&](const Sent& other) {
      return !quoted.empty() && std::equal(quoted.begin(), quoted.end(), other.header.begin());
    });
    if (sent != nullptr) {
      offender = sent->moment;
    } else if (terminate->reports_bad_crc()) {
      offender = facts_.sides[1 - from].bad_crcs.span.first;
    }
  }
  std::optional<Termination>& termination = facts_.sides[from].termination;
  if (!termination) termination = {fpdu, offender};
  return offender.frame;
}

void IwarpSession::finish_messages() {
  for (End& end : ends_) {
    if (end.messages) end.messages->finish();
  }
}

void IwarpSession::describe(IwarpConnectionFacts& facts) const {
  for (int index = 0; index < 2; ++index) {
    const End& end = ends_[index];
    IwarpSide& side = facts.sides[index];
    side.read_latency = end.latency.summary();
    side.makes_requests = end.own != nullptr;
    const Stream* stream = side.makes_requests ? end.own : ends_[1 - index].own;
    if (stream != nullptr) side.stream = stream->id;
  }
}

void IwarpSession::report_progress(int owner, const LatencyHistogram& ack_latency) {
  End& end = ends_[owner];
  end.reported.include(end.row.span);
  shared_.output.on_event(StreamProgress{end.row, end.row, end.row.take(), ack_latency,
                                         std::exchange(end.completions, {})});
}

void IwarpSession::start_window() {
  for (End& end : ends_) {
    end.reported = {};
    end.latency = {};
  }
}

void IwarpSession::shrink() {
  for (End& end : ends_) end.sent = {};
}

}  // namespace rdmascope
