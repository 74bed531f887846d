#include "track/subnet/management_reader.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "wire/management/administration.h"
#include "wire/management/notice.h"

namespace rdmascope {
namespace {

std::string description_in(const std::uint8_t* data) {
  return printable(std::string(data, std::find(data, data + smp::data_size, 0)));
}

/// A directed request that has already passed a switch has entry ports filled in.
bool is_inbound_request(const Datagram& request) {
  const std::optional<DirectedRoute> route = request.is_directed() ? request.route() : std::nullopt;
  return route && request.hop_pointer() >= 2 && (route->entries.empty() || route->entries[0] != 0);
}

bool writes_table(const Datagram& datagram, Method method) {
  return method == Method::set && datagram.is_smp() &&
         (datagram.attribute() == smp::id::linear_forwarding ||
          smp::is_adaptive_routing_table(datagram.attribute()));
}

}  // namespace

ManagementReader::Reading ManagementReader::on_datagram(const Datagram& datagram) {
  tables_.advance(datagram.moment());
  const bool route_is_cut =
      datagram.is_directed() && datagram.at(0, mad::size) == nullptr && !datagram.route();
  if (route_is_cut || (datagram.is_smp() && datagram.smp_data() == nullptr)) ++model_->cut_smps;
  const bool is_sa = datagram.management_class() == mad::subnet_administration;
  const std::uint8_t* sa_header = is_sa ? datagram.at(0, sa::data_at) : nullptr;
  if ((sa_header != nullptr && !sa::starts_message(sa_header)) ||
      datagram.method() == Method::send) {
    transactions_.on_other(datagram);
    return {};
  }
  if (!datagram.is_response()) {
    on_request(datagram);
    return {};
  }

  Reading reading{transactions_.on_response(datagram)};
  if (datagram.method() == Method::trap_repress) {
    if (datagram.is_smp()) managers_.on_service(datagram.slid(), datagram.moment());
  } else if (datagram.is_smp()) {
    reading.responder = on_smp_response(datagram, reading.request);
  } else if (is_sa) {
    on_administration(datagram, reading.request);
  } else if (datagram.management_class() == mad::performance && !datagram.failed()) {
    on_port_counters(datagram);
  }
  return reading;
}

void ManagementReader::on_request(const Datagram& datagram) {
  MadRequest request{datagram.moment(), datagram.method(), is_inbound_request(datagram)};
  const bool is_sa = datagram.management_class() == mad::subnet_administration;
  if (datagram.is_smp(smp::id::port_info) && datagram.smp_data() != nullptr) {
    request.state = PortState{read<smp::port_info::state>(datagram.smp_data())};
  } else if (is_sa && datagram.attribute() == sa::id::path_record) {
    const std::uint8_t* record = datagram.at(sa::data_at, sa::path_record::layout.size);
    if (record != nullptr) request.path_dlid = read<sa::path_record::dlid>(record);
  }
  const bool is_repeat = transactions_.on_request(datagram, request);
  if (datagram.is_smp()) {
    on_smp_request(datagram, request, is_repeat);
  } else if (is_sa && datagram.method() == Method::report) {
    managers_.on_service(datagram.slid(), datagram.moment());
  } else if (is_sa) {
    managers_.on_question(datagram, datagram.dlid(), is_repeat);
  }
}

void ManagementReader::on_smp_request(const Datagram& datagram, const MadRequest& request,
                                      bool is_repeat) {
  const Moment moment = datagram.moment();
  const bool sets = request.method == Method::set;
  if (request.method == Method::trap) {
    on_trap(datagram);
    return managers_.on_question(datagram, datagram.dlid(), is_repeat);
  }
  if (datagram.attribute() == smp::id::sm_info) {
    if (sets && datagram.modifier() == smp::sm_info::handover)
      managers_.on_handover_offer(datagram, datagram.is_directed() && !request.inbound);
    if (request.inbound) return;
    const NodeId id = datagram.is_directed() ? finder_.addressee(datagram, false) : no_node;
    const Lid directed_lid = id == no_node ? 0 : topology_.node(id).lid();
    return managers_.on_question(datagram, datagram.is_directed() ? directed_lid : datagram.dlid(),
                                 is_repeat);
  }

  if (!request.inbound) managers_.on_sweep_request(datagram);
  if (writes_table(datagram, request.method)) {
    if (!request.inbound) adopt_local_lid(moment);
    if (!is_repeat) tables_.on_write(finder_.addressee(datagram, request.inbound), datagram);
    return;
  }
  tables_.on_sweep_request(datagram);
  if (sets && datagram.attribute() == smp::id::switch_info) {
    // Unknown until the answer.
    if (const NodeId id = finder_.addressee(datagram, request.inbound); id != no_node)
      topology_.node(id).table.top = 0;
  }
  if (sets && datagram.attribute() == smp::id::port_info && datagram.smp_data() != nullptr) {
    on_port_set(datagram, request.inbound);
  }
}

void ManagementReader::on_port_set(const Datagram& datagram, bool inbound) {
  const Lid sm_lid = read<smp::port_info::sm_lid>(datagram.smp_data());
  const PortRef ref{finder_.addressee(datagram, inbound),
                    static_cast<std::uint8_t>(datagram.modifier())};
  if (!is_unicast(sm_lid) || (ref && topology_.node(ref.node).is_switch() && ref.number != 0))
    return;
  if (const Lid held = topology_.port(ref).lids.base; held != 0) {
    const bool changes = held != read<smp::port_info::lid>(datagram.smp_data());
    topology_.node(ref.node).ports[ref.number].lids_in_doubt = changes;
    if (changes) lids_.on_renumbering(ref, datagram.moment());
  }
  // Tools such as ibportstate write back the master's LID just as they read it.
  const Lid before = topology_.port(ref).sm_lid;
  const PortRef seat = topology_.holder_of(sm_lid);
  const bool could_be_ours =
      !seat || seat.node == topology_.current(local_node) || before != sm_lid;
  const bool local = datagram.is_directed() && !inbound && could_be_ours;
  if (!local && before == sm_lid) return;
  managers_.on_claim(sm_lid, local, datagram.moment());
  if (!local) return;
  claimed_lid_ = sm_lid;
  // Its old LID may be about to go to another port.
  const Lid own = topology_.node(local_node).lid();
  if (own != 0 && own != sm_lid) {
    adopt_local_lid(datagram.moment());
    claimed_lid_ = sm_lid;
  }
}

/// A manager configures its own port without using the link. Only a manager writes tables, so by
/// then the LID that the local node gave out as the master's must be its own.
void ManagementReader::adopt_local_lid(Moment moment) {
  const Lid lid = std::exchange(claimed_lid_, 0);
  const NodeId id = topology_.current(local_node);
  const Node& local = topology_.nodes[id];
  if (lid == 0 || local.guid != 0 || local.ports.empty()) return;
  const PortRef ref{id, local.is_switch() ? std::uint8_t{0} : local.ports.highest()};
  // Its LMC is that of the other adapters.
  std::uint8_t lmc = 0;
  for (const Node& node : topology_.nodes) {
    if (node.type != NodeType::adapter || node.lid() == 0 || local.is_switch()) continue;
    for (const auto& [number, port] : node.ports) lmc = std::max(lmc, port.lids.lmc);
    break;
  }
  const LidRange lids{lid, LidRange{lid, lmc}.is_aligned() ? lmc : std::uint8_t{0}};
  if (topology_.port(ref).lids != lids) record_lids(ref, lids, LidSource::set, moment);
}

void ManagementReader::on_trap(const Datagram& datagram) {
  const std::uint8_t* data = datagram.smp_data();
  if (data == nullptr || datagram.attribute() != smp::id::notice || !read<notice::generic>(data))
    return;
  const Moment moment = datagram.moment();
  TrapKey key{read<notice::trap>(data), read<notice::issuer_lid>(data)};
  if (key.issuer == 0) key.issuer = datagram.slid();
  if (key.number == notice::link_state_change) {
    const Lid named = read<notice::switch_lid>(data);
    links_.on_trap(named != 0 ? named : key.issuer, moment);
    return tables_.on_trap(moment);
  }
  if (notice::is_port_fault(key.number)) {
    if (const Lid named = read<notice::lid>(data); named != 0) key.issuer = named;
    key.port = read<notice::port>(data);
  } else if (key.number >= notice::bad_pkey && key.number <= notice::switch_bad_pkey) {
    key.slid = read<notice::slid>(data);
    key.dlid = read<notice::dlid>(data);
    key.key =
        key.number == notice::switch_bad_pkey ? read<notice::pkey>(data) : read<notice::key>(data);
  }
  auto& traps = model_->other_traps;
  if (traps.contains(key) || has_room(traps, output_, moment)) traps[key].add(moment);
}

NodeId ManagementReader::on_smp_response(const Datagram& datagram,
                                         const std::optional<MadRequest>& request) {
  const bool written = request && writes_table(datagram, request->method);
  if (written) tables_.on_write_answered();
  const std::uint8_t* data = datagram.smp_data();
  if (data == nullptr || datagram.failed()) return no_node;
  const std::uint16_t attribute = datagram.attribute();
  const bool inbound = request ? request->inbound
                               : attribute == smp::id::sm_info && datagram.is_directed() &&
                                     datagram.hop_pointer() >= 2;
  const NodeFinder::Arrival arrival = finder_.responder(datagram, inbound);
  const NodeId id =
      attribute == smp::id::node_info ? on_node_info(datagram, arrival) : arrival.node;
  if (attribute == smp::id::sm_info) on_sm_info(datagram, arrival, inbound);
  if (id == no_node) return no_node;

  Node& node = topology_.node(id);
  node.last_heard = datagram.moment().frame;
  switch (attribute) {
    case smp::id::node_description:
      node.description = description_in(data);
      break;
    case smp::id::switch_info:
      finder_.mark_as_switch(id);
      node.table.top = read<smp::switch_info::linear_top>(data);
      break;
    case smp::id::port_info:
      on_port_info(datagram, id, request);
      break;
    case smp::id::linear_forwarding:
      finder_.mark_as_switch(id);
      tables_.on_block(id, datagram, written);
      break;
    case smp::id::sl_to_vl:
      node.ports[node.is_switch() ? datagram.modifier() & 0xff : 0].sl_to_vl = load_be64(data);
      break;
    default:
      break;
  }
  return id;
}

NodeId ManagementReader::on_node_info(const Datagram& datagram, NodeFinder::Arrival arrival) {
  const Moment moment = datagram.moment();
  const PortRef ref = finder_.identify(arrival, datagram.smp_data(), moment);
  if (!ref) return no_node;
  if (arrival.through && links_.on_crossing(topology_.current(arrival.through), moment))
    tables_.on_fabric_change(moment);
  if (!datagram.is_directed() && is_unicast(datagram.slid())) {
    const LidRange held = topology_.port(ref).lids;
    record_lids(ref, held.contains(datagram.slid()) ? held : LidRange{datagram.slid(), 0},
                LidSource::get, moment);
  }
  return topology_.current(ref.node);
}

void ManagementReader::record_lids(PortRef ref, LidRange lids, LidSource source, Moment moment) {
  const bool assigned = source == LidSource::set;
  const bool is_first = topology_.port(ref).lids.base == 0;
  // In a renumbering, whoever else has this LID is about to lose it.
  if (is_first || source == LidSource::get) ref = finder_.merge_namesakes(ref, lids.base);
  if (!lids_.record(ref, lids, source, moment)) return;
  if (assigned || !is_first) tables_.on_fabric_change(moment);
  if (assigned && is_first && ref.node != topology_.current(local_node))
    tables_.on_first_lid(moment);
}

void ManagementReader::on_port_info(const Datagram& datagram, NodeId id,
                                    const std::optional<MadRequest>& request) {
  namespace field = smp::port_info;
  const std::uint8_t* data = datagram.smp_data();
  const Moment moment = datagram.moment();
  const bool assigned = request && request->method == Method::set;
  Node& node = topology_.node(id);
  const std::uint8_t entry = read<field::local_port>(data);
  PortRef ref{topology_.current(id), static_cast<std::uint8_t>(datagram.modifier())};
  // To an adapter, port 0 means the port of arrival.
  if (ref.number == 0 && !node.is_switch() && node.type != NodeType::unknown) ref.number = entry;

  Port& port = node.ports[ref.number];
  port.width = read<field::width_active>(data);
  port.speed = read<field::speed_active>(data);
  port.extended_speed = read<field::extended_speed_active>(data);
  port.extended_speed2 = read<field::extended_speed2_active>(data);
  const auto state = PortState{read<field::state>(data)};
  if (ref.number != 0 && state != PortState::unknown && state <= PortState::active) {
    const auto asked = assigned ? std::optional{request->state} : std::nullopt;
    if (links_.on_port_state(ref, state, asked, moment)) tables_.on_fabric_change(moment);
  }

  // A switch's other ports have no LID, and no capabilities either.
  const bool seems_an_adapter =
      datagram.is_directed() && ref.number == entry && read<field::capabilities>(data) != 0;
  const bool has_lid =
      ref.number == 0 || (node.type == NodeType::unknown ? seems_an_adapter : !node.is_switch());
  if (!has_lid || (state == PortState::down && ref.number != 0)) return;
  if (const Lid sm_lid = read<field::sm_lid>(data); is_unicast(sm_lid)) {
    const Lid before = std::exchange(port.sm_lid, sm_lid);
    managers_.on_port_names(sm_lid, before != 0 && before != sm_lid, moment);
  }
  LidRange lids{read<field::lid>(data), read<field::lmc>(data)};
  // Some ports show the permissive LID, not 0, until they are given one.
  const bool in_use = assigned || (ref.number != 0 && state >= PortState::armed);
  if (lids.base == 0 || (lids.base == permissive_lid && !in_use)) lids = {};
  const LidSource source = assigned  ? LidSource::set
                           : request ? LidSource::get
                                     : LidSource::uncaptured_request;
  if (lids.base != 0 || port.lids.base != 0) record_lids(ref, lids, source, moment);
}

void ManagementReader::on_sm_info(const Datagram& datagram, NodeFinder::Arrival arrival,
                                  bool inbound) {
  Manager sender;
  if (arrival.node != no_node) {
    sender.local = inbound || arrival.node == topology_.current(local_node);
    const Lid port_lid = topology_.port(topology_.peer_of(arrival.through)).lids.base;
    sender.lid = port_lid != 0 ? port_lid : topology_.node(arrival.node).lid();
  }
  if (!datagram.is_directed() && sender.lid == 0) sender.lid = datagram.slid();
  managers_.on_sm_info(datagram, sender);
}

void ManagementReader::on_administration(const Datagram& datagram,
                                         const std::optional<MadRequest>& request) {
  const Moment moment = datagram.moment();
  if (datagram.attribute() == sa::id::notice) return;
  managers_.on_service(datagram.slid(), moment);
  if (datagram.attribute() == sa::id::path_record) {
    const std::uint8_t* header = datagram.at(0, sa::data_at + sa::path_record::layout.size);
    if (header == nullptr) return;
    const bool empty = !datagram.failed() && read<sa::path_record::dlid>(header + sa::data_at) == 0;
    if ((empty || read<sa::status>(header) == sa::no_records) &&
        has_room(model_->missing_paths, output_, moment)) {
      model_->missing_paths.push_back(
          {moment, datagram.dlid(), request ? request->path_dlid : Lid{0}});
    }
  } else if (datagram.attribute() == sa::id::node_record && !datagram.failed()) {
    const std::uint8_t* record = datagram.at(sa::data_at, sa::node_record::layout.size);
    const PortRef ref = record == nullptr
                            ? PortRef{}
                            : finder_.identify({}, record + sa::node_record::node_info_at, moment);
    if (!ref) return;
    topology_.node(ref.node).description = description_in(record + sa::node_record::description_at);
    // The administrator speaks from memory, so what a port said of itself counts for more.
    const Lid lid = read<sa::node_record::lid>(record);
    if (topology_.port(ref).lids.base == 0 && is_unicast(lid))
      record_lids(ref, {lid, 0}, LidSource::get, moment);
  }
}

void ManagementReader::on_port_counters(const Datagram& datagram) {
  const std::uint8_t* data = datagram.at(perf::data_at, perf::counters::layout.size);
  if (data == nullptr || datagram.attribute() != perf::id::port_counters) return;
  const std::pair key{datagram.slid(), read<perf::counters::port>(data)};
  if (!model_->port_errors.contains(key) &&
      !has_room(model_->port_errors, output_, datagram.moment(), counted_port_limit))
    return;
  PortErrors& errors = model_->port_errors[key];
  for (std::size_t i = 0; i < perf::error_counter_count; ++i) {
    const auto value =
        static_cast<std::uint32_t>(read_bits(data, perf::error_counters[i].field->bits));
    if (!errors.readings) {
      errors.first[i] = value;
    } else {
      // A counter falls only when it is cleared.
      errors.rise[i] += value >= errors.last[i] ? value - errors.last[i] : value;
    }
    errors.last[i] = value;
  }
  errors.readings.add(datagram.moment());
}

void ManagementReader::finish(Moment end) {
  managers_.finish(end);
  tables_.finish(end);
  lids_.finish(end);
}

}  // namespace rdmascope
