#include <fmt/format.h>

#include <iterator>

#include "base/text.h"
#include "dissect/analysis_fields.h"
#include "dissect/summary.h"
#include "wire/flow_control/pause.h"

namespace rdmascope::plugin {

[[gnu::noinline]] void summarise_flow_control(Session& session, Summary& summary) {
  const PacketKind kind = session.packet().kind;
  if (kind == PacketKind::lldp) summary.protocol = "DCBX";
  if (kind != PacketKind::pfc && kind != PacketKind::pause) return;
  summary.protocol = kind == PacketKind::pfc ? "PFC" : "PAUSE";
  summary.set_operation(summary.protocol);
  const auto end = std::back_inserter(summary.line);
  if (kind == PacketKind::pause) summary.line += " All priorities:";
  for (const FieldValue& value : session.fields()) {
    const Field* field = value.field;
    if (field == &pfc::priority) {
      fmt::format_to(end, "{} Priority {}:", *summary.details() == '\0' ? "" : ",", value.number);
    } else if (field == &pfc::quanta || field == &link_pause::quanta) {
      summary.line += value.number == 0 ? " resume" : fmt::format(" {} quanta", value.number);
    } else if ((field == &pfc::duration || field == &link_pause::duration) && value.number != 0) {
      fmt::format_to(end, " ({})", human_duration(static_cast<Nanos>(value.number)));
    } else if (field == &analysis_field::inferred_speed) {
      fmt::format_to(end, " at an inferred {} Gb/s", value.number);
    }
  }
}

}  // namespace rdmascope::plugin
