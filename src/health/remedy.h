/* remedy.h - next steps that findings and events share. */
#ifndef HEALTH_REMEDY_H
#define HEALTH_REMEDY_H

#define NOTHING "Nothing needs doing."
#define WATCH "Jobs can go on. If it keeps coming, report it with nvidia-bug-report.sh."
#define RESET "Drain the node, and reset the GPU (nvidia-smi --gpu-reset) or reboot."
#define RESET_LATER                                                                                \
    "Jobs can go on. Reset the GPU when it is idle, so that the repair takes effect."
#define REBOOT                                                                                     \
    "Drain and reboot the node. If it comes back, check the GPU's seating, power and cooling."
#define SERVICE "Drain the node, and have the GPU serviced."
#define CABLES "Power the node off, and check the cables."
#define RERUN "Run the program again. Suspect the GPU only if several programs hit this on it."
#define LINK "Jobs can go on. If it keeps coming, have the link and its peer inspected."
#define RESEAT_IF_AGAIN "Jobs can go on. If it comes back, reseat the GPU and its riser."

#endif
