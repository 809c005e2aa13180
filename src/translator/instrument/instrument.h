#pragma once

// Adds what observers want to see to a kernel, as accesses to Space::Watch. It changes no result.

#include <map>

#include "ir/passes/passes.h"
#include "observe/events.h"
#include "observe/watch.h"

namespace gfxrun::translator {

/// The function must be optimised already, and its composites still whole.
void instrument(ir::Function& function, observe::Events events);

// The parts of that.

/// The loads and atomics with which a wave may learn of others.
using Polls = std::map<ir::Value, observe::PollKind>;
Polls findPolls(const ir::Function& function);
void narrowSpeculatedReads(ir::Function& function, const Polls& polls);
void watchFloats(ir::Function& function);
void watchTaint(ir::Function& function);
/// The value for ir::Traits::groupsRepeat.
bool groupsRepeat(const ir::Function& function, const Polls& polls);
void watchLostLanes(ir::Function& function);

/// Emits a Store, or an Atomic for the kinds that give a result. `words` are B32.
ir::Expr emitWatch(observe::Watch watch, ir::Expr mask, std::span<const ir::Expr> words, ir::Expr address = {});
/// The low and the high half of where an access goes, as a flat address.
std::pair<ir::Expr, ir::Expr> flatAddress(ir::Expr access, unsigned word);

}  // namespace gfxrun::translator
