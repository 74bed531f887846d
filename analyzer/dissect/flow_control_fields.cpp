#include <fmt/format.h>

#include "base/text.h"
#include "dissect/analysis_fields.h"
#include "dissect/describe.h"
#include "wire/flow_control/dcbx.h"
#include "wire/flow_control/pause.h"

namespace rdmascope {
namespace {

namespace dcbx_field {
constexpr ValueName form_names[] = {{0, "IEEE"}, {1, "CEE"}};
constexpr Field protocol = heading("rdma.dcbx", "Data centre bridging exchange");
constexpr Field form{"rdma.dcbx.form", "Form", {0, 8}, Display::decimal, form_names};
constexpr Field pfc = heading("rdma.dcbx.pfc", "PFC configuration");
constexpr Field pfc_willing{"rdma.dcbx.pfc.willing", "Willing", {0, 1}, Display::flag};
constexpr Field pfc_enabled{"rdma.dcbx.pfc.enabled", "Priority bits", {0, 8}, Display::hex};
constexpr Field pfc_priority{"rdma.dcbx.pfc.priority", "Lossless priority", {0, 8}};
constexpr Field ets = heading("rdma.dcbx.ets", "ETS configuration");
constexpr Field recommended_ets = heading("rdma.dcbx.ets_recommendation", "ETS recommendation");
constexpr Field ets_willing{"rdma.dcbx.ets.willing", "Willing", {0, 1}, Display::flag};
constexpr Field ets_classes{"rdma.dcbx.ets.classes", "Class of each priority", {}, Display::text};
constexpr Field ets_percent{"rdma.dcbx.ets.percent", "Percent for each class", {}, Display::text};
constexpr Field app = heading("rdma.dcbx.app", "Application priority");
constexpr Field app_selector{
    "rdma.dcbx.app.selector", "Selected by", {0, 8}, Display::decimal, app_selector_names};
constexpr Field app_value{"rdma.dcbx.app.value", "Value", {0, 16}};
constexpr Field app_priority{"rdma.dcbx.app.priority", "Priority", {0, 8}};
constexpr const Field* all[] = {&protocol,     &form,         &pfc,         &pfc_willing,
                                &pfc_enabled,  &pfc_priority, &ets,         &recommended_ets,
                                &ets_willing,  &ets_classes,  &ets_percent, &app,
                                &app_selector, &app_value,    &app_priority};
}  // namespace dcbx_field

Extent control_body(const Packet& packet, std::uint32_t most) {
  const auto size = static_cast<std::uint32_t>(packet.from(packet.transport_at).size());
  return {packet.transport_at, std::min(size, most)};
}

/// Says why a duration is absent, or that it is an estimate.
void describe_speed(const Hindsight& hindsight, FieldList& list) {
  if (hindsight.link_speed == 0) list.add(analysis_field::unknown_speed);
  if (hindsight.speed_is_inferred)
    list.add(analysis_field::inferred_speed, hindsight.link_speed / 1'000'000'000);
}

void describe_pfc(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  const std::uint64_t link_speed = hindsight.link_speed;
  const PauseRequest request = read_pause(packet);
  list.open(pfc::protocol, control_body(packet, pfc::quanta_at(all_priorities)));
  list.add_from(pfc::enable, packet.from(packet.transport_at), packet.transport_at);
  for (unsigned priority = 0; priority < all_priorities; ++priority) {
    const std::optional<std::uint16_t>& quanta = request[priority];
    if (!quanta) continue;
    list.add(pfc::priority, priority, {packet.transport_at + pfc::enable.bits.first_byte(), 1});
    list.add(pfc::quanta, *quanta, {packet.transport_at + pfc::quanta_at(priority), 2});
    if (link_speed != 0) list.add(pfc::duration, pause_duration(*quanta, link_speed));
    if (*quanta == 0) list.add(pfc::resume);
  }
  describe_speed(hindsight, list);
  list.close();
}

void describe_link_pause(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  const std::uint64_t link_speed = hindsight.link_speed;
  list.open(link_pause::protocol, control_body(packet, 4));
  list.add_from(link_pause::quanta, packet.from(packet.transport_at), packet.transport_at);
  const std::optional<std::uint16_t> quanta = read_pause(packet)[all_priorities];
  if (quanta && link_speed != 0)
    list.add(link_pause::duration, pause_duration(*quanta, link_speed));
  describe_speed(hindsight, list);
  list.close();
}

void describe_dcbx(const Packet& packet, FieldList& list) {
  namespace field = dcbx_field;
  const Dcbx dcbx = read_dcbx(packet.from(packet.transport_at));
  if (dcbx.empty()) return;
  const auto open = [&](const Field& heading, TlvPlace place) {
    list.open(heading, {packet.transport_at + place.offset, place.length});
  };
  const auto add_ets = [&](const Field& heading, const DcbxEts& ets) {
    open(heading, ets.place);
    if (&heading == &field::ets) list.add(field::ets_willing, ets.willing ? 1 : 0);
    list.add_text(field::ets_classes, fmt::to_string(fmt::join(ets.class_of_priority, ",")));
    list.add_text(field::ets_percent, fmt::to_string(fmt::join(ets.percent_of_class, ",")));
    list.close();
  };
  list.open(field::protocol, control_body(packet, ~0U));
  list.add(field::form, dcbx.cee ? 1 : 0);
  if (dcbx.pfc) {
    open(field::pfc, dcbx.pfc->place);
    list.add(field::pfc_willing, dcbx.pfc->willing ? 1 : 0);
    list.add(field::pfc_enabled, dcbx.pfc->enabled);
    for (unsigned priority = 0; priority < all_priorities; ++priority) {
      if ((dcbx.pfc->enabled >> priority & 1) != 0) list.add(field::pfc_priority, priority);
    }
    list.close();
  }
  if (dcbx.ets) add_ets(field::ets, *dcbx.ets);
  if (dcbx.recommended_ets) add_ets(field::recommended_ets, *dcbx.recommended_ets);
  for (const DcbxApplication& application : dcbx.applications) {
    open(field::app, application.place);
    list.add(field::app_selector, static_cast<unsigned>(application.selector));
    list.add(field::app_value, application.value);
    list.add(field::app_priority, application.priority);
    list.close();
  }
  list.close();
}

}  // namespace

void describe_flow_control(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  if (packet.kind == PacketKind::pfc) describe_pfc(packet, hindsight, list);
  if (packet.kind == PacketKind::pause) describe_link_pause(packet, hindsight, list);
  if (packet.kind == PacketKind::lldp) describe_dcbx(packet, list);
}

void catalog_flow_control(FieldCatalog& catalog) {
  for (const Field* field :
       {&pfc::protocol, &pfc::enable, &pfc::priority, &pfc::quanta, &pfc::duration, &pfc::resume,
        &link_pause::protocol, &link_pause::quanta, &link_pause::duration}) {
    catalog.add(*field);
  }
  for (const Field* field : dcbx_field::all) catalog.add(*field);
}

}  // namespace rdmascope
