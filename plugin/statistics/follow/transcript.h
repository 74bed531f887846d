#pragma once

#include <cstdint>
#include <string_view>

#include "wire/packet.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

/// Edits the records that Follow Stream shows, on behalf of one frame. epan does not tell a
/// follower that the capture has ended, so they must be right after every frame.
///
/// Only GLib is called here, which does not longjmp.
class Transcript {
 public:
  Transcript(follow_info_t& out, const packet_info* info) : out_{out}, info_{info} {}

  /// Adds an empty record that is shown just before `later`, or last if that is null.
  GList* insert(GList* later);
  /// Replaces what a record holds with `bytes`, and then `remark`.
  void write(GList* link, bool from_server, Bytes bytes, std::string_view remark);
  void erase(GList* link);

  /// Takes the addresses of both ends from the first packet that it is given.
  void name_hosts(const Packet& packet, bool from_server);
  void name_port(bool of_server, std::uint32_t port);

 private:
  follow_info_t& out_;
  const packet_info* info_;
};

}  // namespace rdmascope::plugin
