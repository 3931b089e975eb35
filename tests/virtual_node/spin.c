// Keeps one of the guest's processors busy. At each `pause`, QEMU's one thread turns to the next processor.
// A plain loop would hold that thread, and the others would miss the ticks by which the kernel counts load.
int main(void) {
  for (;;) __builtin_ia32_pause();
}
