/* Preloaded, this hides AVX-512, VNNI and AMX from a program, whose libraries then choose their AVX2 kernels.
   It has Linux trap the cpuid instruction in this process, and answers with those features' bits cleared. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXTENDED_FEATURES 7
#define HIDDEN_IN_EBX 0xdc230000u /* AVX-512 F, DQ, IFMA, PF, ER, CD, BW, VL */
#define HIDDEN_IN_ECX 0x00005842u /* AVX-512 VBMI, VBMI2, VNNI, BITALG, VPOPCNTDQ */
#define HIDDEN_IN_EDX 0x03c0010cu /* the rest of AVX-512, and AMX */

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer_cpuid(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((void *)registers[REG_RIP], "\x0f\xa2", 2) != 0) { /* a real crash */
        signal(SIGSEGV, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], eax, ebx, ecx, edx;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    allow_cpuid(0);
    if (leaf == EXTENDED_FEATURES && subleaf == 0) {
        ebx &= ~HIDDEN_IN_EBX;
        ecx &= ~HIDDEN_IN_ECX;
        edx &= ~HIDDEN_IN_EDX;
    } else if (leaf == EXTENDED_FEATURES) { /* AVX-VNNI and later */
        eax = ebx = ecx = edx = 0;
    }
    registers[REG_RAX] = eax;
    registers[REG_RBX] = ebx;
    registers[REG_RCX] = ecx;
    registers[REG_RDX] = edx;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (allow_cpuid(0) != 0) {
        perror("this kernel or processor cannot trap cpuid");
        _exit(1);
    }
}
