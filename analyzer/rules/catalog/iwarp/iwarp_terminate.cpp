#include "rules/iwarp_senders.h"
#include "wire/iwarp/terminate.h"

namespace rdmascope::rules {
namespace {

std::optional<rdmap::Terminate> terminate_sent_by(const IwarpSide& side) {
  return side.termination ? rdmap::read_terminate(side.termination->fpdu.body()) : std::nullopt;
}

std::string name_offender(const rdmap::Terminate& terminate, Moment offender, Json& evidence) {
  std::string text;
  if (!terminate.ddp_header.empty()) {
    const ddp::Header header{terminate.ddp_header.data()};
    text = "the " + ddp::describe(header);
    evidence["opcode"] = name_of(rdmap::opcode_names, header.opcode());
    if (header.tagged()) {
      evidence["stag"] = header.stag();
      evidence["tagged_offset"] = header.offset();
    } else {
      evidence["qn"] = header.queue();
      evidence["msn"] = header.msn();
    }
  }
  if (!terminate.read_header.empty()) {
    const std::uint8_t* request = terminate.read_header.data();
    evidence["stag"] = read<rdmap::source_stag>(request);
    text += fmt::format("{} for {} at offset {:#x} of STag {:#010x}", text.empty() ? "a READ" : ",",
                        counted(read<rdmap::read_size>(request), "byte"),
                        read<rdmap::source_offset>(request), read<rdmap::source_stag>(request));
  }
  if (offender.frame != 0) {
    evidence["offending_frame"] = offender.frame;
    text += fmt::format("{} in frame {}", text.empty() ? "the FPDU" : "", offender.frame);
  }
  return text.empty() ? text : " It refused " + text + ".";
}

void judge_terminates(const IwarpSenders& senders, Verdicts& out) {
  Finding finding = about_their_peers(out, senders);
  Span when;
  Moment first_offender;
  for (const IwarpSender& sender : senders) {
    const auto& termination = sender.side->termination;
    if (!termination) continue;
    if (when.empty()) first_offender = termination->offender;
    when.include(termination->fpdu.span.last);
    finding.cite(termination->fpdu.span.last);
    finding.cite(termination->offender);
  }
  finding.summary =
      fmt::format("{} ended {} with a Terminate {}", out.host(senders[0].side->host),
                  senders.size() == 1 ? "the connection" : counted(senders.size(), "connection"),
                  out.when(when));
  finding.evidence["connections"] = senders.size();
  if (const auto terminate = terminate_sent_by(*senders[0].side)) {
    finding.variant = fmt::format("{},{},code={}", terminate->layer_name(), terminate->type_name(),
                                  terminate->code);
    finding.evidence.update({{"layer", terminate->layer_name()},
                             {"type", terminate->type_name()},
                             {"code", terminate->code},
                             {"reason", terminate->code_name()}});
    finding.summary += fmt::format(" ({}).{}", terminate->reason(),
                                   name_offender(*terminate, first_offender, finding.evidence));
    finding.advice = terminate->remedy();
  } else {
    finding.summary += ". The capture lacks its reason.";
  }
  out.add(std::move(finding));
}

}  // namespace

extern const Rule iwarp_terminate{
    .id = "iwarp-terminate",
    .severity = Severity::error,
    .meaning = "An iWARP peer refused a message and ended the connection with a Terminate.",
    .details =
        "The finding gives the layer, type and code of the error, and the message that the "
        "Terminate quotes, with its frame if that is among the last 64 FPDUs. The sender of a "
        "WRITE or SEND may have seen it complete, since iWARP completes them once TCP has the "
        "data. Linux's siw writes the error word in an order of its own, which is recognised.",
    .advice =
        "Look at the application on both hosts: a Terminate is about keys, bounds and posted "
        "buffers far more often than about the network.",
    .blame =
        "Most likely the application, and not the network: either {0} sent a wrong message, or {1} "
        "was not set up for it. Their logs tell more than a capture can.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"connections"}},
    .reads = topic::iwarp,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const auto error_of = [](IwarpSender sender) -> std::optional<std::string> {
        if (!sender.side->termination) return std::nullopt;
        const auto terminate = terminate_sent_by(*sender.side);
        return terminate ? terminate->reason() : "";
      };
      for (const IwarpSenders& senders : group_iwarp_senders(facts, error_of)) {
        judge_terminates(senders, out);
      }
    }};

}  // namespace rdmascope::rules
