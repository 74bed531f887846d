// Expert items for single packets.
#include "dissect/experts.h"

#include <vector>

#include "dissect/analysis_fields.h"
#include "dissect/finding_items.h"
#include "session/anomalies.h"

namespace rdmascope::plugin {
namespace {

// In the order of Anomaly::Group and Anomaly::Level.
constexpr int expert_groups[] = {PI_SEQUENCE, PI_RESPONSE_CODE, PI_CHECKSUM, PI_PROTOCOL};
constexpr int expert_levels[] = {PI_CHAT, PI_NOTE, PI_WARN, PI_ERROR};

// One for each anomaly. epan keeps pointers into both.
std::vector<expert_field> anomaly_ids;
std::vector<ei_register_info> anomaly_definitions;
expert_field resent_later_expert = EI_INIT;

void raise_anomaly(std::size_t index, const FieldValue& value, packet_info* info,
                   proto_item* item) {
  const Anomaly& anomaly = anomalies()[index];
  // An item that covers several values names the one that raised it.
  const std::string_view name = value.field->display == Display::text
                                    ? reinterpret_cast<const char*>(value.bytes.data())
                                    : name_of(value.field->names, value.number);
  if (anomaly.least == anomaly.most || name.empty()) {
    expert_add_info(info, item, &anomaly_ids[index]);
  } else {
    expert_add_info_format(info, item, &anomaly_ids[index], "%s: %s", anomaly.text, name.data());
  }
}

}  // namespace

void register_experts(int protocol) {
  expert_module_t* module = expert_register_protocol(protocol);
  anomaly_ids.resize(anomalies().size());
  for (const Anomaly& anomaly : anomalies()) {
    expert_field& id = anomaly_ids[anomaly_definitions.size()] = EI_INIT;
    anomaly_definitions.push_back(
        {&id,
         {anomaly.name, expert_groups[static_cast<int>(anomaly.group)],
          expert_levels[static_cast<int>(anomaly.level)], anomaly.text, EXPFILL}});
  }
  anomaly_definitions.push_back({&resent_later_expert,
                                 {"rdma.expert.resent_later", PI_SEQUENCE, PI_NOTE,
                                  "This packet had to be sent again", EXPFILL}});
  expert_register_field_array(module, anomaly_definitions.data(), anomaly_definitions.size());
  register_finding_items(protocol, module);
}

void raise_experts(Session& session, const FieldValue& value, tvbuff_t* frame, packet_info* info,
                   proto_item* item) {
  if (value.field == &analysis_field::finding) {
    draw_finding(session.report()->findings[value.number], frame, info, item);
  }
  if (value.field == &analysis_field::stream && session.resent_in() != 0)
    expert_add_info(info, item, &resent_later_expert);
  const std::span<const Anomaly> table = anomalies();
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (table[i].matches(value)) raise_anomaly(i, value, info, item);
  }
}

}  // namespace rdmascope::plugin
