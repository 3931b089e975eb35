// For the virtual node's kernel only. QEMU has no GPU and no link that can degrade, so this edits what is
// read from PCI configuration space: virtio-rng devices become NVIDIA 3D controllers, and links get any
// state. It also provides the driver's files. sysfs, AER, removal and cgroups remain the kernel's own.
//
// Root writes "ADDRESS SETTING VALUE" to /proc/virtual-node; `apply` has the settings.

#include <linux/module.h>
#include <linux/pci.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/wait.h>

#define RNG_VENDOR 0x1af4
#define RNG_DEVICE 0x1044
#define H100_DEVICE 0x2331
#define CLASS_3D_CONTROLLER 0x030200
#define NVIDIA_MAJOR 195
#define MAX_FUNCTIONS 64
#define BUILT_GENERATION 4
#define BUILT_WIDTH 16

// A GPU, or a port above one. It outlives the kernel's pci_dev, which a removal frees.
struct function {
  u16 id;
  u8 express;  // Offset of its PCI Express capability
  int minor;   // -1 for a port
  unsigned generation, width;
  unsigned max_generation;  // Lower than BUILT_GENERATION on a port that is capped by design
  unsigned fallen_off, fails_to_start, hung;
  bool bound;
};

static struct function functions[MAX_FUNCTIONS];
static int function_count;
static int (*read_hardware)(struct pci_bus* bus, unsigned devfn, int where, int size, u32* value);
static struct proc_dir_entry* gpus_folder;
static DECLARE_WAIT_QUEUE_HEAD(settings_changed);

static struct function* find_function(u16 id) {
  int index;
  for (index = 0; index < function_count; ++index) {
    if (functions[index].id == id) return &functions[index];
  }
  return NULL;
}

static u32 with_link(u32 bits, unsigned generation, unsigned width) {
  return (bits & ~(PCI_EXP_LNKCAP_SLS | PCI_EXP_LNKCAP_MLW)) | generation | width << 4;
}

static u32 edit_dword(const struct function* function, int offset, u32 dword) {
  if (function->fallen_off) return ~0U;
  if (function->minor >= 0 && offset == PCI_VENDOR_ID) return H100_DEVICE << 16 | PCI_VENDOR_ID_NVIDIA;
  if (function->minor >= 0 && offset == PCI_CLASS_REVISION) return CLASS_3D_CONTROLLER << 8;
  switch (offset - function->express) {
    case PCI_EXP_LNKCAP:
      return with_link(dword, function->max_generation, BUILT_WIDTH);
    case PCI_EXP_LNKCAP2:
      return GENMASK(BUILT_GENERATION, 1);
    case PCI_EXP_LNKCTL:  // The link's status is the upper half
      return with_link(dword >> 16, function->generation, function->width) << 16 | (dword & 0xffff);
  }
  return dword;
}

static int read_edited(struct pci_bus* bus, unsigned devfn, int where, int size, u32* value) {
  const struct function* function = find_function(PCI_DEVID(bus->number, devfn));
  const int offset = round_down(where, 4);
  int status;
  if (!function) return read_hardware(bus, devfn, where, size, value);
  status = read_hardware(bus, devfn, offset, 4, value);
  *value = edit_dword(function, offset, *value) >> 8 * (where - offset) & GENMASK(8 * size - 1, 0);
  return status;
}

static unsigned* setting_of(struct function* function, const char* name) {
  if (!strcmp(name, "generation")) return &function->generation;
  if (!strcmp(name, "width")) return &function->width;
  if (!strcmp(name, "max-generation")) return &function->max_generation;
  if (!strcmp(name, "fallen-off")) return &function->fallen_off;
  if (!strcmp(name, "fails-to-start")) return &function->fails_to_start;
  return strcmp(name, "hung") ? NULL : &function->hung;
}

static ssize_t apply(struct file* file, const char __user* text, size_t length, loff_t* position) {
  char line[64] = {}, name[16];
  unsigned bus, device, value;
  struct function* function;
  if (length >= sizeof(line) || copy_from_user(line, text, length)) return -EINVAL;
  if (sscanf(line, "0000:%x:%x.0 %15s %u", &bus, &device, name, &value) != 4) return -EINVAL;
  function = find_function(PCI_DEVID(bus, PCI_DEVFN(device, 0)));
  if (!function || !setting_of(function, name)) return -EINVAL;
  *setting_of(function, name) = value;
  wake_up_all(&settings_changed);
  return length;
}

static int open_gpu(struct inode* inode, struct file* file) {
  struct function* gpu;
  for (gpu = functions; gpu < functions + function_count; ++gpu) {
    if (gpu->minor != iminor(inode) || !gpu->bound) continue;
    if (wait_event_killable(settings_changed, !gpu->hung)) return -EINTR;
    return gpu->fallen_off || gpu->fails_to_start ? -EIO : 0;
  }
  return -ENODEV;
}

static int show_information(struct seq_file* out, void* unused) {
  const struct function* gpu = out->private;
  seq_printf(out, "Device Minor: \t %d\nGPU Excluded:\t No\n", gpu->minor);
  return 0;
}

// As on Grace, where the real one takes the driver's lock.
static int show_numa_status(struct seq_file* out, void* unused) {
  const struct function* gpu = out->private;
  if (wait_event_killable(settings_changed, !gpu->hung)) return -EINTR;
  seq_puts(out, "Node: -1\n");
  return 0;
}

static int bind_gpu(struct pci_dev* device, const struct pci_device_id* unused) {
  struct function* gpu = find_function(pci_dev_id(device));
  struct proc_dir_entry* folder = proc_mkdir(pci_name(device), gpus_folder);
  proc_create_single_data("information", 0444, folder, show_information, gpu);
  proc_create_single_data("numa_status", 0444, folder, show_numa_status, gpu);
  gpu->bound = true;
  return 0;
}

static void unbind_gpu(struct pci_dev* device) {
  find_function(pci_dev_id(device))->bound = false;
  remove_proc_subtree(pci_name(device), gpus_folder);
}

static void add_function(struct pci_dev* device, int minor) {
  if (find_function(pci_dev_id(device)) || function_count == MAX_FUNCTIONS) return;
  functions[function_count++] = (struct function){pci_dev_id(device), device->pcie_cap, minor,
                                                  BUILT_GENERATION,   BUILT_WIDTH,      BUILT_GENERATION};
}

static const struct proc_ops control_operations = {.proc_write = apply};
static const struct file_operations gpu_operations = {.owner = THIS_MODULE, .open = open_gpu};
static const struct pci_device_id gpu_ids[] = {{PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, H100_DEVICE)}, {}};
static struct pci_driver gpu_driver = {
    .name = "nvidia", .id_table = gpu_ids, .probe = bind_gpu, .remove = unbind_gpu};

static int __init start(void) {
  struct pci_ops* operations = pci_find_bus(0, 0)->ops;
  struct pci_dev *gpu = NULL, *port;
  int minor = 0;
  while ((gpu = pci_get_device(RNG_VENDOR, RNG_DEVICE, gpu))) {
    add_function(gpu, minor++);
    for (port = pci_upstream_bridge(gpu); port; port = pci_upstream_bridge(port)) add_function(port, -1);
    // The kernel read these before this module was loaded.
    gpu->vendor = PCI_VENDOR_ID_NVIDIA;
    gpu->device = H100_DEVICE;
    gpu->class = CLASS_3D_CONTROLLER;
  }
  read_hardware = operations->read;
  operations->read = read_edited;
  proc_create("virtual-node", 0200, NULL, &control_operations);
  gpus_folder = proc_mkdir("gpus", proc_mkdir("driver/nvidia", NULL));
  return register_chrdev(NVIDIA_MAJOR, "nvidia", &gpu_operations) ?: pci_register_driver(&gpu_driver);
}

module_init(start);
MODULE_DESCRIPTION("Stand-in GPUs for linksurvey's virtual node");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.0.0");
