#include "report/sections/fabric_tables.h"
#include "report/sections/sections.h"
#include "rules/fabric/wording.h"

namespace rdmascope {
namespace {

Json code_json(const std::optional<std::uint8_t>& code) { return code ? Json(*code) : Json(); }

Json mean_json(const Durations& durations) {
  return durations.count == 0 ? Json() : Json(to_seconds(durations.mean()));
}

Json class_json(const ClassUse& use) {
  constexpr const char* sources[] = {"pcp", "policy", "dcbx", "assumed"};
  constexpr const char* cargoes[] = {"data", "ack", "cnp", "management", "other"};
  Json json{{"dscp", code_json(use.marking.dscp)},
            {"pcp", use.infiniband ? Json() : code_json(use.marking.pcp)},
            {"service_level", use.infiniband ? code_json(use.marking.pcp) : Json()},
            {"priority", use.infiniband ? Json() : Json(use.priority.value)},
            {"priority_source",
             use.infiniband ? Json() : Json(sources[static_cast<int>(use.priority.source)])},
            {"ecn_capable_packets", use.ecn_capable},
            {"ce_packets", use.marked}};
  for (std::size_t cargo = 0; cargo < cargo_count; ++cargo) {
    json[fmt::format("{}_packets", cargoes[cargo])] = use.packets[cargo];
    json[fmt::format("{}_bytes", cargoes[cargo])] = use.bytes[cargo];
  }
  return json;
}

Json pauses_json(const Pauses& pauses) {
  constexpr const char* sources[] = {"given", "interface", "inferred", "inferred", "assumed"};
  return {{"sender", mac_text(pauses.sender)},
          {"interface", pauses.interface},
          {"priority", pauses.priority == all_priorities ? Json("all") : Json(pauses.priority)},
          {"requests", pauses.requests.count},
          {"resumes", pauses.resumes},
          {"pauses", pauses.stretches},
          {"paused_s", to_seconds(pauses.paused)},
          {"paused_percent", pauses.paused_percent},
          {"longest_s", to_seconds(pauses.longest.duration())},
          {"longest_first_frame", pauses.longest.first.frame},
          {"link_speed", pauses.speed.bits_per_second},
          {"link_speed_source", sources[static_cast<int>(pauses.speed.source)]}};
}

Json congestion_json(const CongestedFlow& flow) {
  const bool measured = flow.cuts_measured != 0;
  return {
      {"stream", flow.stream == no_stream ? Json() : Json(flow.stream)},
      {"sender", flow.src.text()},
      {"receiver", flow.dst.text()},
      {"data_packets", flow.packets},
      {"ce_packets", flow.marks},
      {"cnps", flow.cnps},
      {"cnp_delay_s", mean_json(flow.cnp_delay)},
      {"cnp_gap_s", mean_json(flow.cnp_gap)},
      {"least_cnp_gap_s", flow.cnp_gap.count == 0 ? Json() : Json(to_seconds(flow.cnp_gap.least))},
      {"measured_cut", measured ? Json(flow.measured_cut) : Json()},
      {"expected_cut", measured ? Json(flow.expected_cut) : Json()},
      {"recovery_s", mean_json(flow.recovery)}};
}

Json ets_json(const std::optional<DcbxEts>& ets) {
  if (!ets) return {};
  return {{"class_of_priority", ets->class_of_priority},
          {"percent_of_class", ets->percent_of_class}};
}

Json dcbx_json(const LldpSpeaker& speaker) {
  const Dcbx& dcbx = speaker.dcbx;
  Json applications = Json::array();
  for (const DcbxApplication& entry : dcbx.applications) {
    applications.push_back({{"selector", static_cast<unsigned>(entry.selector)},
                            {"value", entry.value},
                            {"priority", entry.priority}});
  }
  return {{"sender", mac_text(speaker.mac)},
          {"interface", speaker.interface},
          {"system_name", printable(dcbx.system_name)},
          {"form", dcbx.cee ? "cee" : "ieee"},
          {"pfc_priorities", dcbx.pfc ? Json(codes_in(dcbx.pfc->enabled)) : Json()},
          {"pfc_willing", dcbx.pfc ? Json(dcbx.pfc->willing) : Json()},
          {"ets", ets_json(dcbx.ets)},
          {"recommended_ets", ets_json(dcbx.recommended_ets)},
          {"applications", std::move(applications)}};
}

void add_fabric_details(const Facts& facts, Json& details) {
  for (const char* key : {"classes", "congestion", "pauses", "dcbx"}) details[key] = Json::array();
  for (const ClassUse& use : class_uses(facts)) details["classes"].push_back(class_json(use));
  for (const CongestedFlow* flow : most_congested_flows(facts))
    details["congestion"].push_back(congestion_json(*flow));
  for (const Pauses& pauses : facts.fabric.pauses) details["pauses"].push_back(pauses_json(pauses));
  for (const LldpSpeaker& speaker : facts.fabric.speakers) {
    if (!speaker.dcbx.empty()) details["dcbx"].push_back(dcbx_json(speaker));
  }
}

}  // namespace

void add_fabric_sections(const Facts& facts, const Policy& policy, CaptureReport& report) {
  for (const Pauses& each : facts.fabric.pauses) {
    report.worst_pause.include({each.paused_percent, to_seconds(each.longest.duration()),
                                each.speed.source != SpeedSource::assumed});
  }
  const auto add = [&](Table table) {
    if (!table.rows.empty()) report.tables.push_back(std::move(table));
  };
  add(class_table(facts));
  add(congestion_table(facts, report.names));
  Table pauses = pause_table(facts, policy);
  pauses.essential = true;
  add(std::move(pauses));
  add(dcbx_table(facts, report.names));
  add_fabric_details(facts, report.details);
}

}  // namespace rdmascope
