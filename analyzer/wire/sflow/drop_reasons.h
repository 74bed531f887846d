// Why a switch dropped a packet, in sFlow's numbering. Those from 304 on are mostly a host's.
#pragma once

#include "wire/field.h"

namespace rdmascope::sflow {

inline constexpr ValueName drop_reasons[] = {
    {0, "network unreachable"},
    {1, "host unreachable"},
    {2, "protocol unreachable"},
    {3, "port unreachable"},
    {4, "fragmentation needed"},
    {5, "source route failed"},
    {6, "no route to the network"},
    {7, "no route to the host"},
    {8, "source isolated"},
    {9, "network prohibited"},
    {10, "host prohibited"},
    {11, "network unreachable for this class"},
    {12, "host unreachable for this class"},
    {13, "prohibited by the administrator"},
    {14, "precedence violation"},
    {15, "precedence cutoff"},
    {256, "unknown"},
    {257, "TTL exceeded"},
    {258, "ACL"},
    {259, "no buffer space"},
    {260, "RED"},
    {261, "traffic shaping"},
    {262, "packet too big"},
    {263, "multicast source MAC"},
    {264, "VLAN tag mismatch"},
    {265, "ingress VLAN filter"},
    {266, "spanning tree filter"},
    {267, "no egress port"},
    {268, "loopback filter"},
    {269, "blackhole route"},
    {270, "not IP"},
    {275, "corrupt IP header"},
    {279, "unresolved neighbour"},
    {281, "not routable"},
    {282, "decapsulation error"},
    {284, "other layer 2 drop"},
    {285, "other layer 3 drop"},
    {286, "other layer 3 exception"},
    {287, "other buffer drop"},
    {288, "other tunnel drop"},
    {289, "other layer 4 drop"},
    {291, "MLAG port isolation"},
    {292, "blackhole neighbour"},
    {301, "egress VLAN filter"},
    {302, "reverse path check"},
    {303, "split horizon"},
    {306, "blackhole next hop"},
};

}  // namespace rdmascope::sflow
