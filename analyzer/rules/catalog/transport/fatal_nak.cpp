#include "rules/losses.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::rules {
namespace {

const char* fatal_nak_advice(std::uint8_t code) {
  if (code == 2)
    return "Check that the R_Key is current, that the range lies within its memory region, and "
           "that the region and the QP grant this access.";
  if (code == 3)
    return "Look at the receiver's completion queue and log. A receive buffer that is too small or "
           "not registered is the usual cause.";
  return "Check that both QPs have the same path MTU, that receive buffers fit the largest SEND, "
         "and that max_rd_atomic does not exceed the peer's max_dest_rd_atomic.";
}

const Connection* handshake_of(const Facts& facts, StreamId stream) {
  if (stream == no_stream) return nullptr;
  for (const Connection& connection : facts.transport.connections) {
    if (connection.client_stream == stream || connection.server_stream == stream)
      return &connection;
  }
  return nullptr;
}

/// Sets a refused READ beside the depth that was agreed and the depth that had worked.
void explain_refused_read(const Facts& facts, const FatalNak& nak, const Verdicts& out,
                          Finding& finding) {
  const std::uint32_t depth = nak.reads_outstanding;
  finding.evidence["reads_outstanding"] = depth;
  finding.summary +=
      fmt::format(" With it, {} outstanding", counted(depth, "READ was", "READs were"));
  const bool deeper = nak.served.read_depth != 0 && depth > nak.served.read_depth;
  if (deeper) {
    finding.summary += fmt::format(", where up to {} had worked", nak.served.read_depth);
    finding.evidence["reads_served_at_once"] = nak.served.read_depth;
  }
  finding.summary += ".";
  const Connection* handshake = handshake_of(facts, nak.stream);
  if (handshake == nullptr) return;
  const std::uint32_t agreed =
      handshake->client_stream == nak.stream
          ? handshake->client_read_depth
          : handshake->offered_responder_resources.value_or(handshake->server_read_depth);
  finding.evidence["read_depth_agreed"] = agreed;
  finding.summary += fmt::format(" In the handshake, {} had agreed to accept {}.",
                                 out.host(nak.responder), agreed);
  if (depth > agreed) {
    finding.blame_host(nak.requester);
    finding.advice = fmt::format(
        "{} issues more READs than were agreed: lower its max_rd_atomic (initiator_depth) to {}, "
        "or raise its peer's responder_resources.",
        out.host(nak.requester), agreed);
  } else if (deeper) {
    finding.blame_host(nak.responder);
    finding.advice = fmt::format(
        "{} seems to accept fewer READs than it agreed to. Check its QP's max_dest_rd_atomic and "
        "its NIC's max_qp_rd_atom (ibv_devinfo -v); until then, lower initiator_depth on {} to {}.",
        out.host(nak.responder), out.host(nak.requester), nak.served.read_depth);
  }
}

std::string what_had_worked(const FatalNak& nak, const Request& request) {
  const Served& served = nak.served;
  if (served.messages == 0) return " No earlier request of this QP is seen to succeed.";
  std::string words =
      fmt::format(" Before it, {} had succeeded", counted(served.messages, "message"));
  if (request.verb == Verb::send && served.largest_send != 0) {
    words += fmt::format(", with SENDs of up to {}", counted(served.largest_send, "byte"));
  } else if (nak.code == 2 && served.rkey) {
    words += *served.rkey == request.rkey
                 ? ", and the same R_Key had worked"
                 : fmt::format(", the last remote access with R_Key {:#x}", *served.rkey);
  }
  return words + ".";
}

void describe_refused(const Facts& facts, const FatalNak& nak, const Verdicts& out,
                      Finding& finding) {
  if (!nak.request) {
    finding.summary += " The request itself is not in the capture.";
    return;
  }
  const Request& request = *nak.request;
  Json& evidence = finding.evidence;
  finding.summary += fmt::format(" It refused the {} of {}{} in frame {}", verb_name(request.verb),
                                 request.length_known ? "" : "at least ",
                                 counted(request.length, "byte"), request.moment.frame);
  evidence["request_frame"] = request.moment.frame;
  evidence["verb"] = verb_name(request.verb);
  evidence["length"] = request.length;
  evidence["messages_before"] = nak.served.messages;
  if (request.verb != Verb::send) {
    finding.summary +=
        fmt::format(", at address {:#x} with R_Key {:#x}", request.virtual_address, request.rkey);
    evidence["va"] = fmt::format("{:#018x}", request.virtual_address);
    evidence["rkey"] = request.rkey;
  }
  finding.summary += ".";
  if (nak.code == 1 && request.verb == Verb::read) {
    explain_refused_read(facts, nak, out, finding);
  } else {
    finding.summary += what_had_worked(nak, request);
  }
}

void check_fatal_naks(const Facts& facts, const Policy&, Verdicts& out) {
  std::map<std::pair<HostPair, std::uint8_t>, std::vector<const FatalNak*>> groups;
  for (const FatalNak& nak : facts.transport.fatal_naks)
    groups[{{nak.requester, nak.responder}, nak.code}].push_back(&nak);
  for (const auto& [key, naks] : groups) {
    const FatalNak& first = *naks.front();
    std::vector<StreamId> streams;
    for (const FatalNak* nak : naks) streams.push_back(nak->stream);
    Finding finding = out.about(first.requester, first.responder, streams);
    finding.variant = fmt::format("code={}", first.code);
    for (const FatalNak* nak : naks) {
      finding.cite(nak->moment);
      if (nak->request) finding.cite(nak->request->moment);
    }
    const std::string_view name = name_of(nak_code_names, first.code);
    finding.evidence = {
        {"code", first.code}, {"error", name}, {"psn", first.psn}, {"naks", naks.size()}};
    finding.summary =
        fmt::format("{} answered PSN {} with a NAK, {}, {}, which ends the connection.",
                    out.host(first.responder), first.psn, name, out.when(first.moment));
    finding.advice = fatal_nak_advice(first.code);
    // A remote operational error is the responder's own, unless a SEND was too long for it.
    if (first.code == 3 && first.request && first.request->verb != Verb::send)
      finding.blame_host(first.responder);
    describe_refused(facts, first, out, finding);
    if (naks.size() > 1)
      finding.summary +=
          fmt::format(" {} ended the same way.", counted(naks.size() - 1, "other connection"));
    finding.counters = {out.counter(first.code == 1   ? CounterId::invalid_request_naks
                                    : first.code == 2 ? CounterId::remote_access_naks
                                                      : CounterId::failed_requests,
                                    first.requester)};
    out.add(std::move(finding));
  }
  if (!sees_any_feedback(facts)) out.inconclusive(one_way_reason);
}

}  // namespace

extern const Rule fatal_nak{
    .id = "fatal-nak",
    .severity = Severity::error,
    .meaning = "The receiver refused a request for good, and both QPs went into the error state.",
    .details =
        "The NAK says invalid request, remote access error or remote operational error. It is a "
        "fault of the application or its settings, not of the network. The silence, flushed "
        "completions and disconnects that follow are its effects.",
    .advice =
        "Check the memory registration and its rights, the size of the receive buffers, "
        "max_rd_atomic and the path MTU.",
    .blame =
        "The application, and not the network: either {0} made a wrong request, or {1} was not set "
        "up for it. Their logs tell more than a capture can.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"naks"}},
    .explains = {"no-response", "unanswered-requests", "ack-timeout", "job-hang"},
    .reads = topic::fatal_naks,
    .grows_with = {{"fatal NAKs", &Totals::fatal_naks}},
    .check = check_fatal_naks};

}  // namespace rdmascope::rules
