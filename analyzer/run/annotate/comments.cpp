#include "run/annotate/comments.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <cstdint>
#include <optional>

#include "base/text.h"
#include "dissect/analysis_fields.h"
#include "dissect/counted_fields.h"
#include "dissect/infiniband_fields.h"
#include "dissect/storage_fields.h"
#include "version.h"
#include "wire/flow_control/pause.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/infiniband/route_headers.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

struct FieldPhrase {
  const Field* field;
  /// A # stands for the value.
  std::string_view text;
  /// Set if the phrase is for one value alone.
  std::optional<std::uint64_t> only = {};
};

constexpr FieldPhrase field_phrases[] = {
    {&analysis_field::stream, "stream #"},
    {&analysis_field::priority, "priority #"},
    {&analysis_field::flags, "anomaly"},
    {&analysis_field::retransmission, "retransmission"},
    {&analysis_field::timeout, "after a timeout"},
    {&analysis_field::gap, "earlier PSNs not seen"},
    {&analysis_field::out_of_order, "out of order"},
    {&analysis_field::duplicate, "copied by a mirror or the network"},
    {&analysis_field::duplicate_ack, "acknowledges nothing new"},
    {&analysis_field::acked_unseen, "acknowledges packets that were not captured"},
    {&analysis_field::retransmission_of, "first sent in frame #"},
    {&analysis_field::duplicate_of, "copy of frame #"},
    {&analysis_field::acks_frame, "acknowledges frame #"},
    {&analysis_field::acked_in, "acknowledged in frame #"},
    {&analysis_field::nak_for, "NAK drawn by frame #"},
    {&analysis_field::nak_in, "drew the NAK in frame #"},
    {&analysis_field::read_request, "answers the READ in frame #"},
    {&analysis_field::cnp_for, "answers the mark in frame #"},
    {&analysis_field::cnp_in, "drew the CNP in frame #"},
    {&analysis_field::ack_rtt, "round trip # s"},
    {&analysis_field::in_flight, "# bytes in flight"},
    {&analysis_field::relative_psn, "relative PSN #"},
    {&analysis_field::message_verb, "ends a SEND", 0},
    {&analysis_field::message_verb, "ends a WRITE", 1},
    {&analysis_field::message_verb, "ends a READ", 2},
    {&analysis_field::message_verb, "ends an atomic", 3},
    {&analysis_field::message_verb, "ends a message", 4},
    {&analysis_field::message_size, "message of # bytes"},
    {&analysis_field::message_latency, "completed in # s"},
    // The filters of findings also use these fields of the headers.
    {&lrh::slid, "from LID #"},
    {&lrh::dlid, "to LID #"},
    {&bth::fecn, "FECN set", 1},
    {&bth::becn, "BECN set", 1},
    {&aeth::nak_code, "NAK code #"},
    {&aeth::rnr_wait, "RNR NAK asking for a wait of # s"},
    {&packet_field::cnp, "congestion notification"},
    {&packet_field::ce, "marked as congested"},
    {&trim_field::trimmed, "trimmed by a switch"},
    {&trim_field::nack, "NACK for a trimmed packet"},
    {&sflow_field::rdma_drop, "a switch dropped an RDMA packet"},
    {&packet_field::malformed, "malformed in way #"},
    {&packet_field::icrc_status, "bad ICRC", 0},
    {&packet_field::vcrc_status, "bad VCRC", 0},
    {&pfc::protocol, "PFC frame"},
    {&pfc::priority, "for priority #"},
    {&pfc::quanta, "pause of # quanta"},
    {&pfc::duration, "lasting # s"},
    {&analysis_field::inferred_speed, "at an inferred # Gb/s"},
    {&link_pause::protocol, "PAUSE of all priorities"},
    {&storage_field::status, "storage command with status #"},
    {&storage_field::failed, "the command failed"},
    {&storage_field::unanswered, "storage command with no completion"},
    {&storage_field::latency, "the command took # s"},
};

const FieldPhrase* phrase_for(const FieldValue& value) {
  static const auto by_field = [] {
    absl::flat_hash_map<const Field*, std::vector<const FieldPhrase*>> all;
    for (const FieldPhrase& phrase : field_phrases) all[phrase.field].push_back(&phrase);
    return all;
  }();
  const auto found = by_field.find(value.field);
  if (found == by_field.end()) return nullptr;
  for (const FieldPhrase* phrase : found->second) {
    if (!phrase->only || *phrase->only == value.number) return phrase;
  }
  return nullptr;
}

void append_phrase(std::string_view text, const FieldValue& value, std::string& out) {
  const std::size_t place = text.find('#');
  out += text.substr(0, place);
  if (place == std::string_view::npos) return;
  out += value.field->display == Display::seconds
             ? fmt::format("{}.{:09}", value.number / second, value.number % second)
             : std::to_string(value.number);
  out += text.substr(place + 1);
  if (const std::string_view name = name_of(value.field->names, value.number); !name.empty())
    out += fmt::format(" ({})", name);
}

std::string finding_annotation(const Finding& finding) {
  return fmt::format("Finding {}, {} {}: {}{}{}", finding.id, severity_name(finding.severity),
                     finding.rule, finding.subject, finding.subject.empty() ? "" : ". ",
                     finding.summary);
}

}  // namespace

std::vector<std::string> frame_annotations(std::span<const FieldValue> fields,
                                           std::span<const Finding> findings) {
  if (fields.empty()) return {};
  std::string verdicts;
  std::vector<std::string> comments(1);
  for (const FieldValue& value : fields) {
    if (const FieldPhrase* phrase = phrase_for(value)) {
      if (!verdicts.empty()) verdicts += "; ";
      append_phrase(phrase->text, value, verdicts);
    } else if (value.field == &analysis_field::finding) {
      const Finding& finding = findings[value.number];
      comments.push_back(finding_annotation(finding));
      comments.push_back(fmt::format("To fix finding {}: {}", finding.id, finding.advice));
      comments.push_back(fmt::format("Filter for finding {}: {}", finding.id, finding.filter));
    }
  }
  // Even a frame with no verdict needs a comment, for the filter `rdma` to match it.
  comments.front() = verdicts.empty() ? "no remarks" : verdicts;
  for (std::string& comment : comments) comment.insert(0, annotation_tag);
  return comments;
}

std::string file_annotation(std::span<const Finding> findings) {
  // A comment holds 64 KiB.
  constexpr std::size_t most_listed = 32;
  std::string text = fmt::format(
      "{}Annotated by version {}, with {}. Wireshark can filter on the packet comments once "
      "rdmascope_annotations.lua is in its folder of personal Lua plugins.",
      annotation_tag, version, counted(findings.size(), "finding"));
  for (const Finding& finding : findings) {
    if (finding.id == most_listed) return text + "\nThe rest are on their frames.";
    text += "\n" + finding_annotation(finding);
  }
  return text;
}

}  // namespace rdmascope
