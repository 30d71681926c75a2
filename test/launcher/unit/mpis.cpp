#include "catch.hpp"
#include "launcher/job/slurm.hpp"
#include "launcher/mpi/settings.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/mpirun/output.hpp"

namespace flotilla::launcher {

TEST_CASE("a launcher fits the libraries of its family, and Open MPI's only those of its major version") {
    const auto mpi = [](const char* version) { return identify_mpi(version).value(); };
    const MpiIdentity four = mpi("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4");
    CHECK(four.name == "Open MPI 4.1.4");
    CHECK(mpi("mpiexec (OpenRTE) 4.1.6\n").launches(four));
    CHECK(!mpi("mpirun (Open MPI) 5.0.11\n").launches(four));

    const MpiIdentity hydra = mpi("HYDRA build details:\n    Version:      4.0.2\n");
    CHECK(!hydra.launches(four));
    CHECK(hydra.launches(mpi("MPICH Version:\t3.4.3\n")));
    CHECK(hydra.launches(mpi("Intel(R) MPI Library 2021.10 for Linux* OS")));
    CHECK(mpi("MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)").name == "Cray MPICH 8.1.25.17");
    CHECK(!identify_mpi("our wrapper 1.0"));
}

TEST_CASE("the environment tells who launched us") {
    const MpiBuild open_mpi{{MpiFamily::open_mpi}}, mpich{{MpiFamily::mpich}};
    CHECK(!site_launch({}));
    CHECK(site_launch({{"OMPI_COMM_WORLD_SIZE", "3"}, {"OMPI_COMM_WORLD_RANK", "2"}}).value().rank == 2);

    Environment slurm{{"SLURM_JOB_ID", "7"}, {"SLURM_JOB_NODELIST", "n[1-2]"}, {"SLURM_PROCID", "0"}};
    const auto obstacle = [&](const MpiBuild& mpi) { return obstacle_to(site_launch(slurm).value(), slurm, mpi); };
    CHECK(!site_launch(slurm));
    CHECK(in_slurm_allocation(slurm));
    slurm.insert({{"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "3"}});
    CHECK(!in_slurm_allocation(slurm));
    CHECK(obstacle(mpich).find("--mpi=pmi2") != std::string::npos);
    slurm.insert({{"PMI_RANK", "0"}, {"PMI_SIZE", "3"}});
    CHECK(obstacle(mpich).empty());
    CHECK(obstacle(open_mpi).find("--mpi=pmix") != std::string::npos);
    slurm["PMIX_RANK"] = "0";
    CHECK(obstacle(open_mpi).empty());
    forget_rank_identity(slurm);
    CHECK(!site_launch(slurm));
}

TEST_CASE("mpirun's output gives deaths, and keeps what the ranks say") {
    const auto mpirun = open_mpi_launcher("mpirun", 4);
    MpirunOutput output(*mpirun, 1000_ms);
    output.take("[a:7] [[9,0],0] ACTIVATE PROC [[9,1],0] STATE RUNNING AT x.c:1\n[a:7] rank 0 is not bound\n");
    output.take("flotilla-guard: 3 running \n");
    output.take("[a:7] plm:rsh: Warning: setpgid(9,9) failed in parent with errno=Permission denied(13)\n");
    CHECK(output.lines_to_show(now() + 5000_ms) == "[a:7] rank 0 is not bound\n");
    CHECK(output.deaths().empty());
    output.take("[a:7] [[9,0],0] ACTIVATE PROC [[9,1],12] STATE ABORTED ");
    output.take("BY SIGNAL AT x.c:2\n" + std::string(70, '-') + "\nMany\nwords.\n" + std::string(70, '-') + "\n");
    CHECK(output.deaths().at(0).rank == 12U);
    CHECK(output.complaint() == "Many words.");
    output.take("flotilla: rank 12 is lost\n");
    CHECK(output.lines_to_show(now()) == "flotilla: rank 12 is lost\n");

    output.take("[a:7] [prterun-a-7@0,0] [1.5] ACTIVATE PROC [prterun-a-7@1,5] STATE ABORTED BY SIGNAL AT x.c:3\n");
    output.take("[1,4]<stderr>: flotilla-guard: 4 dead ended with status 1\n");
    CHECK(output.deaths().at(1).rank == 5U);
    CHECK(output.deaths().at(2).how == "ended with status 1");
}

TEST_CASE("MPI's own lines are left out if a death follows them, and shown if the end does") {
    const auto mpirun = open_mpi_launcher("mpirun", 4);
    for (const bool death : {false, true}) {
        MpirunOutput output(*mpirun, 1000_ms);
        const Nanos start = now();
        output.take("[a:7] a peer has disconnected\nfrom a driver\n");
        CHECK(output.lines_to_show(start) == "from a driver\n");
        if (death) output.take("flotilla-guard: 1 dead ended with status 1\n");
        output.expect_end();
        output.take("[a:7] a socket has closed\n");
        CHECK(output.lines_to_show(start) == (death ? "" : "[a:7] a peer has disconnected\n"));
        CHECK(output.lines_to_show(start + 60'000_ms).empty());
    }
}

TEST_CASE("a rank is frozen at start-up only if others are heard meanwhile") {
    StartUpWatch watch(2000_ms);
    Nanos time = now();
    for (const uint32_t rank : {0U, 1U}) watch.hear({rank}, time);
    watch.hear({0}, time += 60'000_ms);
    CHECK(!watch.frozen_rank(time));
    for (int i = 0; i < 10; ++i) watch.hear({0}, time += 250_ms);
    CHECK(watch.frozen_rank(time) == 1U);
}

TEST_CASE("MPI's own log names the transport") {
    CHECK(transport_in("[a:1] selected ob1 best priority 20\n[a:1] select: component ob1 selected\n"
                       "[a:1] mca: bml: Using self btl for send to [[1,1],0] on node a\n"
                       "[a:1] mca: bml: Using vader btl for send to [[1,1],1] on node a\n"
                       "[a:1] mca: bml: Using tcp btl for send to [[1,1],2] on node b\n") == "ob1 over vader, tcp");
    CHECK(transport_in("ucp_worker.c:1 UCX  INFO    ep_cfg[1]: tag(rc_mlx5/mlx5_0:1 tcp/eth0);\n") ==
          "ucx over rc_mlx5/mlx5_0:1, tcp/eth0");
    CHECK(transport_in("[0] MPI startup(): libfabric provider: verbs;ofi_rxm\n") == "libfabric over verbs;ofi_rxm");
    CHECK(transport_in("something else\n").empty());
}

TEST_CASE("a task of srun's knows its place on its node") {
    const auto launch = site_launch({{"SLURM_STEP_ID", "0"},
                                     {"SLURM_STEP_NUM_TASKS", "20"},
                                     {"SLURM_NODEID", "3"},
                                     {"SLURM_LOCALID", "2"},
                                     {"SLURM_STEP_TASKS_PER_NODE", "5,4(x3),3"}});
    CHECK((launch->local_rank == 2 && launch->local_size == 4));
}

TEST_CASE("a fast network is a card of that kind, or the user's own choice of a layer") {
    const Path classes = std::filesystem::temp_directory_path() / text("classes-{}", getpid());
    create_directories(classes / "infiniband");
    CHECK(!has_fast_card(classes));
    create_directories(classes / "cxi/cxi0");
    CHECK(has_fast_card(classes));
    for (const bool card : {false, true}) {
        CHECK(wants_fast_layer({}, card) == card);
        CHECK(wants_fast_layer({{"OMPI_MCA_pml", "^ucx"}}, card) == card);
        CHECK(wants_fast_layer({{"OMPI_MCA_pml", "cm"}}, card));
        CHECK(!wants_fast_layer({{"OMPI_MCA_pml", "ob1"}}, card));
    }
    remove_all(classes);
}

TEST_CASE("each node of a Slurm job is asked for its own GPUs, in its own component") {
    CHECK(parse_slurm_job("JobId=2 HetJobId=2 HetJobOffset=0 JobName=a\n   NumNodes=1 NumCPUs=1\n"
                          "     Nodes=n1 CPU_IDs=0 Mem=0 GRES=\n\n"
                          "JobId=3 HetJobId=2 HetJobOffset=1 JobName=a\n   JOB_GRES=gpu:7\n"
                          "     Nodes=n[2-3] CPU_IDs=2-3 Mem=0 GRES=gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:4),nic:1\n"
                          "     Nodes=n4 CPU_IDs=0 Mem=0 GRES=gpu(CNT:1)\n") ==
          std::vector<SlurmShare>{{"n1", "0", 0}, {"n[2-3]", "1", 3}, {"n4", "1", 1}});
}

}  // namespace flotilla::launcher
