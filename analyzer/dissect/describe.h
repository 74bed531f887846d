// A frame as named fields. `rdmascope decode` prints the list, and the plugin draws it.
#pragma once

#include "dissect/field_list.h"
#include "dissect/hindsight.h"
#include "wire/packet.h"

namespace rdmascope {

/// The heading of all the others, which every frame that we decode has.
inline constexpr Field rdma_protocol = heading("rdma", "RDMA");

/// Replaces the list's contents. It is left empty for a frame that has no RDMA or flow control.
void describe(const Packet& packet, const Hindsight& hindsight, FieldList& list);
const FieldCatalog& field_catalog();

// One pair for each protocol. A describe_ function adds nothing for a packet that is not its own.
void describe_infiniband(const Packet& packet, FieldList& list);
void catalog_infiniband(FieldCatalog& catalog);
/// What follows the common header of a MAD of any class but CM, and link flow-control packets.
void describe_management(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_management(FieldCatalog& catalog);
void describe_nccl(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_nccl(FieldCatalog& catalog);
void describe_iwarp(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_iwarp(FieldCatalog& catalog);
/// PFC, PAUSE and DCBX.
void describe_flow_control(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_flow_control(FieldCatalog& catalog);
/// NVMe-oF and NFS commands.
void describe_storage(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_storage(FieldCatalog& catalog);
/// Trimmed packets, MRC, Ultra Ethernet and sFlow.
void describe_counted(const Packet& packet, FieldList& list);
void catalog_counted(FieldCatalog& catalog);
void describe_analysis(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_analysis(FieldCatalog& catalog);

}  // namespace rdmascope
