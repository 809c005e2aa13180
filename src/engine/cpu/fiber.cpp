#include "engine/cpu/fiber.h"

#include <new>

#include "ir/wave_context.h"

namespace gfxrun::engine {
namespace {

/// Saves the callee-saved registers on this stack, and takes them from the other. swapcontext() would add a system
/// call to every barrier.
[[gnu::naked, gnu::noinline]] void switchStack(void** /*from*/, void* /*to*/) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

[[gnu::naked]] void enterBody() { asm("mov %r12, %rdi; call *%rbx; ud2"); }

struct FirstFrame {
  void* r15 = nullptr;
  void* r14 = nullptr;
  void* r13 = nullptr;
  void* argument;
  void (*body)(void*);
  void* rbp = nullptr;
  void (*returnAddress)() = enterBody;
};

}  // namespace

Fiber::Fiber(unsigned number) : stack_(ir::kWaveStackSize), stagger_(64 + size_t{number} * 704 % 4096) {}

void Fiber::prepare(void (*body)(void*), void* argument) {
  inside_ = new (stack_.data() + ir::kWaveStackSize - stagger_ - sizeof(FirstFrame))
      FirstFrame{.argument = argument, .body = body};
}

void Fiber::resume() { switchStack(&outside_, inside_); }
void Fiber::suspend() { switchStack(&inside_, outside_); }

void Fiber::handOver(Fiber& next) {
  next.outside_ = outside_;
  switchStack(&inside_, next.inside_);
}

}  // namespace gfxrun::engine
