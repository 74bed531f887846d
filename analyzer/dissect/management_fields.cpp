#include <algorithm>

#include "dissect/describe.h"
#include "model/subnet/subnet_facts.h"
#include "wire/management/administration.h"
#include "wire/management/datagram.h"
#include "wire/management/link_flow_control.h"
#include "wire/management/notice.h"
#include "wire/management/performance.h"
#include "wire/management/vendor.h"

namespace rdmascope {
namespace {

namespace mad_field {
constexpr Field topic{"rdma.mad.topic", "Topic", {}, Display::text};
constexpr Field response_to{"rdma.mad.response_to", "Answers the request in", {}, Display::frame};
constexpr Field response_in{"rdma.mad.response_in", "Answered in", {}, Display::frame};
constexpr Field response_time{"rdma.mad.response_time", "Response time", {}, Display::seconds};
constexpr Field node{"rdma.mad.node", "Answering node", {}, Display::text};
constexpr Field smp_data{
    "rdma.smp.data", "Data", {smp::data_at * 8, smp::data_size * 8}, Display::bytes};
constexpr Field vendor_data{
    "rdma.vendor_mad.data", "Data", {0, (mad::size - 24) * 8}, Display::bytes};
}  // namespace mad_field

/// Some of a frame's bytes, with their place in it.
struct Placed {
  Bytes bytes;
  std::uint32_t offset;

  Placed from(std::size_t skip) const {
    return {bytes.subspan(std::min(skip, bytes.size())), static_cast<std::uint32_t>(offset + skip)};
  }
  Extent extent(std::size_t first, std::size_t length) const {
    return {static_cast<std::uint32_t>(offset + first), static_cast<std::uint32_t>(length)};
  }
  Extent first(std::size_t length) const { return extent(0, std::min(length, bytes.size())); }
};

void add_attribute(const Layout& layout, Placed data, FieldList& list) {
  if (!data.bytes.empty()) list.add_header(layout, data.bytes, data.offset);
}

void describe_notice(Placed data, FieldList& list) {
  if (data.bytes.size() < 6) return;
  list.open_header(notice::layout, data.bytes, data.offset);
  if (read<notice::generic>(data.bytes.data())) {
    const std::uint16_t trap = read<notice::trap>(data.bytes.data());
    for (const Field* field : notice::details_of(trap)) {
      list.add_from(*field, notice::bits_in(trap, *field), data.bytes, data.offset);
    }
  }
  list.close();
}

void describe_route(const Datagram& datagram, Placed whole, FieldList& list) {
  list.open_header(smp::directed::layout, whole.bytes, whole.offset);
  if (const std::optional<DirectedRoute> route = datagram.route()) {
    const std::size_t length = route->exits.size() + 1;
    list.add_text(smp::directed::path, route_text(route->exits),
                  whole.extent(smp::directed::initial_path_at, length));
    if (!route->entries.empty()) {
      list.add_text(smp::directed::return_path, route_text(route->entries),
                    whole.extent(smp::directed::return_path_at, length));
    }
  }
  list.close();
}

/// `data` is empty for a Get. `place` is that of the attribute modifier.
void describe_table(const Datagram& datagram, Placed data, Extent place, FieldList& list) {
  const std::uint32_t modifier = datagram.modifier();
  const std::size_t size = std::min(data.bytes.size(), smp::data_size);
  const Extent extent = size == 0 ? place : data.first(size);
  if (datagram.attribute() == smp::id::linear_forwarding) {
    list.open(smp::lft::layout.heading, extent);
    list.add(smp::lft::block, modifier, place);
    for (std::size_t i = 0; i < size; ++i) {
      if (data.bytes[i] == smp::lft::no_route) continue;
      list.add(smp::lft::lid, static_cast<std::uint32_t>(modifier * smp::data_size + i),
               data.extent(i, 1));
      list.add(smp::lft::port, data.bytes[i], data.extent(i, 1));
    }
  } else if (datagram.attribute() == smp::id::pkey_table) {
    list.open(smp::pkey_table::layout.heading, extent);
    list.add(smp::pkey_table::block, modifier & 0xffff, place);
    list.add(smp::pkey_table::port, modifier >> 16, place);
    for (std::size_t i = 0; i + 2 <= size; i += 2) {
      const std::uint16_t key = load_be16(&data.bytes[i]);
      if (key != 0) list.add(smp::pkey_table::pkey, key, data.extent(i, 2));
    }
  } else {
    list.open(smp::sl_to_vl::layout.heading, extent);
    list.add(smp::sl_to_vl::in_port, modifier >> 8 & 0xff, place);
    list.add(smp::sl_to_vl::out_port, modifier & 0xff, place);
    for (unsigned level = 0; level < lane_count && size >= smp::sl_to_vl::layout.size; ++level) {
      list.add(smp::sl_to_vl::vl, smp::sl_to_vl::lane_of(load_be64(data.bytes.data()), level),
               data.extent(level / 2, 1));
    }
  }
  list.close();
}

void describe_smp(const Datagram& datagram, Placed whole, FieldList& list) {
  list.open_header(smp::layout, whole.bytes, whole.offset);
  if (datagram.is_directed()) describe_route(datagram, whole, list);
  // The data of a Get means nothing, except that a polling manager introduces itself.
  const bool has_data =
      datagram.method() != Method::get || datagram.attribute() == smp::id::sm_info;
  const Placed data = whole.from(has_data ? smp::data_at : whole.bytes.size());
  const Extent modifier = whole.extent(mad::modifier.bits.first_byte(), 4);
  switch (datagram.attribute()) {
    case smp::id::notice:
      describe_notice(data, list);
      break;
    case smp::id::node_description:
      add_attribute(smp::node_description::layout, data, list);
      break;
    case smp::id::node_info:
      add_attribute(smp::node_info::layout, data, list);
      break;
    case smp::id::switch_info:
      add_attribute(smp::switch_info::layout, data, list);
      break;
    case smp::id::port_info:
      list.add(smp::port_info::port, datagram.modifier() & 0xff, modifier);
      add_attribute(smp::port_info::layout, data, list);
      break;
    case smp::id::sm_info:
      if (datagram.modifier() != 0) list.add(smp::sm_info::control, datagram.modifier(), modifier);
      add_attribute(smp::sm_info::layout, data, list);
      break;
    case smp::id::linear_forwarding:
    case smp::id::pkey_table:
    case smp::id::sl_to_vl:
      describe_table(datagram, data, modifier, list);
      break;
    default:
      if (has_data) list.add_from(mad_field::smp_data, whole.bytes, whole.offset);
  }
  list.close();
}

void describe_path_records(const Datagram& datagram, Placed whole, FieldList& list) {
  const std::size_t size = sa::path_record::layout.size;
  Placed record = whole.from(sa::data_at);
  add_attribute(sa::path_record::layout, record, list);
  if (!datagram.is_response() || !read<sa::rmpp_active>(whole.bytes.data())) return;
  // A table's first segment has room for two more records. One without a LID is padding.
  for (record = record.from(size);
       record.bytes.size() >= size && read<sa::path_record::dlid>(record.bytes.data()) != 0;
       record = record.from(size)) {
    add_attribute(sa::path_record::layout, record, list);
  }
}

void describe_administration(const Datagram& datagram, Placed whole, FieldList& list) {
  list.open_header(sa::layout, whole.bytes, whole.offset);
  const Placed data = whole.from(sa::data_at);
  if (!data.bytes.empty() && sa::starts_message(whole.bytes.data())) {
    if (datagram.attribute() == sa::id::notice) describe_notice(data, list);
    if (datagram.attribute() == sa::id::path_record) describe_path_records(datagram, whole, list);
    if (datagram.attribute() == sa::id::node_record) {
      list.open_header(sa::node_record::layout, data.bytes, data.offset);
      add_attribute(smp::node_info::layout, data.from(sa::node_record::node_info_at), list);
      add_attribute(smp::node_description::layout, data.from(sa::node_record::description_at),
                    list);
      list.close();
    }
  }
  list.close();
}

void describe_performance(const Datagram& datagram, Placed whole, FieldList& list) {
  list.open_header(perf::layout, whole.bytes, whole.offset);
  const Placed data = whole.from(perf::data_at);
  if (datagram.attribute() == perf::id::port_counters)
    add_attribute(perf::counters::layout, data, list);
  if (datagram.attribute() == perf::id::extended_counters)
    add_attribute(perf::extended::layout, data, list);
  list.close();
}

void describe_vendor_mad(const Datagram& datagram, Placed whole, FieldList& list) {
  const Placed data = whole.from(mad::layout.size);
  list.open(vendor_mad::title, data.first(mad::size));
  if (vendor_mad::has_oui(datagram.management_class()))
    list.add_from(vendor_mad::oui, whole.bytes, whole.offset);
  list.add_from(mad_field::vendor_data, data.bytes, data.offset);
  list.close();
}

void describe_transaction(const Datagram& datagram, const Hindsight& hindsight, FieldList& list) {
  list.add_text(mad_field::topic, datagram.topic().name());
  const MadNote* note = hindsight.mad;
  if (note == nullptr) return;
  list.add(datagram.is_response() ? mad_field::response_to : mad_field::response_in, note->other);
  if (datagram.is_response() && note->delay >= 0) list.add(mad_field::response_time, note->delay);
  if (!hindsight.responder.empty()) list.add_text(mad_field::node, hindsight.responder);
}

}  // namespace

void describe_management(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  if (packet.kind == PacketKind::link_control) {
    return add_attribute(link_flow_control::layout,
                         {packet.from(packet.transport_at), packet.transport_at}, list);
  }
  const Placed whole{mad::in(packet), packet.payload_at};
  if (whole.bytes.empty()) return;
  const Datagram datagram{packet, whole.bytes};
  const std::uint8_t management_class = datagram.management_class();
  if (management_class == mad::connection_manager) return;
  describe_transaction(datagram, hindsight, list);
  if (datagram.is_smp()) describe_smp(datagram, whole, list);
  if (management_class == mad::subnet_administration)
    describe_administration(datagram, whole, list);
  if (management_class == mad::performance) describe_performance(datagram, whole, list);
  if (vendor_mad::is_vendor_class(management_class)) describe_vendor_mad(datagram, whole, list);
}

void catalog_management(FieldCatalog& catalog) {
  for (const Field* field : {&mad_field::topic, &mad_field::response_to, &mad_field::response_in,
                             &mad_field::response_time, &mad_field::node})
    catalog.add(*field);
  for (const Layout* layout :
       {&smp::layout, &smp::directed::layout, &smp::node_description::layout,
        &smp::node_info::layout, &smp::switch_info::layout, &smp::port_info::layout,
        &smp::sm_info::layout, &smp::lft::layout, &smp::pkey_table::layout, &smp::sl_to_vl::layout,
        &notice::layout, &sa::layout, &sa::path_record::layout, &sa::node_record::layout,
        &perf::layout, &perf::counters::layout, &perf::extended::layout,
        &link_flow_control::layout}) {
    catalog.add(*layout);
  }
  for (const ValueName& trap : notice::trap_names) {
    for (const Field* field : notice::details_of(trap.value)) catalog.add(*field);
  }
  for (const Field* field : {&smp::directed::path, &smp::directed::return_path,
                             &smp::port_info::port, &smp::sm_info::control, &mad_field::smp_data,
                             &vendor_mad::title, &vendor_mad::oui, &mad_field::vendor_data}) {
    catalog.add(*field);
  }
}

}  // namespace rdmascope
