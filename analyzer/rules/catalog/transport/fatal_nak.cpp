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

std::string describe_refused(const Facts& facts, const FatalNak& nak, Json& evidence) {
  if (!nak.request) return " The request itself is not in the capture.";
  const Request& request = *nak.request;
  std::string words = fmt::format(" It refused the {} of {}{} in frame {}", verb_name(request.verb),
                                  request.length_known ? "" : "at least ",
                                  counted(request.length, "byte"), request.moment.frame);
  evidence["request_frame"] = request.moment.frame;
  evidence["verb"] = verb_name(request.verb);
  evidence["length"] = request.length;
  if (request.verb != Verb::send) {
    words +=
        fmt::format(", at address {:#x} with R_Key {:#x}", request.virtual_address, request.rkey);
    evidence["va"] = fmt::format("{:#018x}", request.virtual_address);
    evidence["rkey"] = request.rkey;
  }
  words += ".";
  if (nak.code != 1 || request.verb != Verb::read) return words;
  evidence["reads_outstanding"] = nak.reads_outstanding;
  words += fmt::format(" {} outstanding", counted(nak.reads_outstanding, "READ was", "READs were"));
  for (const Connection& connection : facts.transport.connections) {
    if (connection.client_stream != nak.stream && connection.server_stream != nak.stream) continue;
    words += fmt::format(", and the handshake allowed {}", connection.client_stream == nak.stream
                                                               ? connection.client_read_depth
                                                               : connection.server_read_depth);
  }
  return words + ".";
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
    finding.summary += describe_refused(facts, first, finding.evidence);
    if (naks.size() > 1)
      finding.summary +=
          fmt::format(" {} ended the same way.", counted(naks.size() - 1, "other connection"));
    finding.advice = fatal_nak_advice(first.code);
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
    .explains = {"no-response", "ack-timeout"},
    .reads = topic::fatal_naks,
    .grows_with = {{"fatal NAKs", &Totals::fatal_naks}},
    .check = check_fatal_naks};

}  // namespace rdmascope::rules
