// A management datagram of any class, as far as it was captured.
#pragma once

#include <optional>
#include <string>

#include "wire/infiniband/mad.h"
#include "wire/management/lid.h"
#include "wire/management/smp.h"

namespace rdmascope {

enum class Method : std::uint8_t {
  get = 0x01,
  set = 0x02,
  send = 0x03,
  trap = 0x05,
  report = 0x06,
  trap_repress = 0x07,
  get_table = 0x12
};

/// What a datagram is about, whichever way it travels.
struct MadTopic {
  std::uint8_t management_class = 0;
  std::uint16_t attribute = 0;
  /// Of the vendor classes that have one.
  std::uint32_t oui = 0;

  /// "PortInfo", "SA PathRecord", "ibping", "vendor class 0x0a attribute 0x0017"
  std::string name() const;
  bool is_vendor_specific() const;
  friend auto operator<=>(const MadTopic&, const MadTopic&) = default;
};

/// The ports of a directed route, without the unused first byte of each list.
struct DirectedRoute {
  Bytes exits;
  /// All zero until the packet has travelled; empty if the capture cut them off.
  Bytes entries;
};

class Datagram {
 public:
  /// `bytes` is what mad::in() found in `packet`, and is not empty.
  Datagram(const Packet& packet, Bytes bytes)
      : bytes_{bytes}, moment_{packet.moment()}, slid_{packet.src.lid()}, dlid_{packet.dst.lid()} {}

  Moment moment() const { return moment_; }
  Lid slid() const { return slid_; }
  Lid dlid() const { return dlid_; }
  std::uint8_t management_class() const { return get<mad::management_class>(); }
  Method method() const { return Method{get<mad::method>()}; }
  std::uint16_t attribute() const { return get<mad::attribute>(); }
  std::uint32_t modifier() const { return get<mad::modifier>(); }
  std::uint64_t transaction_id() const { return get<mad::transaction_id>(); }
  MadTopic topic() const;

  bool is_directed() const { return management_class() == mad::directed_route; }
  bool is_smp() const { return is_directed() || management_class() == mad::lid_routed; }
  bool is_smp(std::uint16_t id) const { return is_smp() && attribute() == id; }
  bool is_response() const {
    return (get<mad::method>() & 0x80) != 0 || method() == Method::trap_repress;
  }
  bool failed() const {
    return (is_directed() ? get<smp::directed::status>() : get<mad::status>()) != 0;
  }

  /// The `size` bytes at `offset`, or null if the capture lacks any of them.
  const std::uint8_t* at(std::size_t offset, std::size_t size) const {
    return offset + size <= bytes_.size() ? bytes_.data() + offset : nullptr;
  }
  const std::uint8_t* smp_data() const { return at(smp::data_at, smp::data_size); }

  std::uint8_t hop_pointer() const { return get<smp::directed::hop_pointer>(); }
  /// Of a directed SMP; none if it is cut off or impossibly long.
  std::optional<DirectedRoute> route() const;

 private:
  template <const Field& field>
  decltype(read<field>(nullptr)) get() const {
    return read<field>(bytes_.data());
  }

  Bytes bytes_;
  Moment moment_;
  Lid slid_;
  Lid dlid_;
};

/// "0,1,19", as smpquery -D takes it.
std::string route_text(Bytes ports);

}  // namespace rdmascope
